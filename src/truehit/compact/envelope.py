"""Reach the lines of a tool's output, whether it is plain text or sits in the strings of a JSON value."""

import re
from collections.abc import Callable

import msgspec

from truehit.compact.references import looks_like_marker

Rewrite = Callable[[list[str]], list[str]]

_LITERAL = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
_STRING_VALUE = re.compile(rf"(?:{_LITERAL}\s*+:\s*+)?{_LITERAL}(?!\s*+:)|{_LITERAL}")
_OUTPUT_NAME = re.compile(r"output(_head|_tail)?|stdout|stderr")
_JSON_START = re.compile(r'\s*+[\[{"]')


def rewrite_lines(text: str, rewrite: Rewrite, *, respell: bool = False) -> str:
    """Pass each run of lines through `rewrite`, in order. Whatever it keeps is spelt as before.

    With `respell`, output strings also lose the escapes that JSON does not need, such as \\u003c for "<".
    """
    if not _is_json(text):
        return "\n".join(rewrite(text.split("\n")))
    pieces: list[str] = []
    done = 0
    for found in _STRING_VALUE.finditer(text):
        if (literal := found[2]) is None:
            continue
        named = bool(_OUTPUT_NAME.fullmatch(found[1] or ""))
        lines = msgspec.json.decode(f'"{literal}"').split("\n")
        if named or len(lines) > 1 or looks_like_marker(lines[0]):
            pieces += text[done : found.start(2)], _encode(rewrite(lines), lines, literal, respell=respell and named)
            done = found.end(2)
    return "".join([*pieces, text[done:]]) if pieces else "\n".join(rewrite(text.split("\n")))


def lines_of(text: str) -> list[str]:
    """The lines that a reference counts through."""
    seen: list[str] = []

    def note(lines: list[str]) -> list[str]:
        seen.extend(lines)
        return lines

    rewrite_lines(text, note)
    return seen


def _is_json(text: str) -> bool:
    if not _JSON_START.match(text):
        return False
    try:
        msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _encode(lines: list[str], before: list[str], literal: str, *, respell: bool) -> str:
    if respell:
        return _escape("\n".join(lines))
    if lines == before:
        return literal
    # JSON has no raw NUL, so one can stand in for an escaped backslash while the line breaks are found.
    spelt = literal.replace("\\\\", "\0").replace("\\n", "\n").replace("\0", "\\\\").split("\n")
    spelling = dict(zip(before, spelt, strict=True)) if len(spelt) == len(before) else {}
    return "\\n".join(spelling.get(line) or _escape(line) for line in lines)


def _escape(text: str) -> str:
    return msgspec.json.encode(text)[1:-1].decode()
