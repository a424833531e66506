"""Compact one conversation item by item. What an item becomes depends only on it and on those before it."""

import re
from typing import Literal, NamedTuple

from truehit.compact.chatter import fold_chatter
from truehit.compact.commands import shows_text
from truehit.compact.envelope import lines_of, rewrite_lines
from truehit.compact.items import Item
from truehit.compact.references import VERBATIM, Seen, looks_like_marker

Level = Literal["lossless", "noise"]

# Colours, erasing, mode switches and window titles. Cursor movements stay: they stand for spaces and line breaks.
_CONTROL_CODES = re.compile(r"\x1b(?:\[[0-9;:]*+[mK]|\[\?[0-9;]++[hl]|\][012];[^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B|[=>])")
_COLOURED_HUNK = "m@@ -"
_FAILED_EDITS = (
    "String to replace not found",
    "of the string to replace",
    "File has been modified since",
    "File has not been read yet",
    "Failed to find expected lines",
    "verification failed",
    "oldString",
    "old_str",
    "patch does not apply",
    "FAILED at ",
)
_RECENT = 64  # How many steps back a repeated call or a failed edit is looked for.


class Step(NamedTuple):
    item: Item
    texts: tuple[str, ...]
    removed: int
    turn: int
    request: tuple[str, ...] | None = None
    """The tool and arguments behind a result that was given references."""
    failed_edit: bool = False


class Conversation:
    """With `linked` false, a reference never leaves its own result."""

    def __init__(self, level: Level, *, linked: bool) -> None:
        self.steps: list[Step] = []
        self.size = 0
        self._level = level
        self._linked = linked
        self._seen = Seen()
        self._calls: dict[str, list[Item]] = {}

    def follow(self, items: list[Item]) -> None:
        """Make `steps` the compacted `items`, keeping the work done on the start that they share."""
        shared = 0
        for step, item in zip(self.steps, items, strict=False):
            if step.item != item:
                break
            shared += 1
        while len(self.steps) > shared:
            self._take_back()
        for item in items[shared:]:
            if not self._linked:
                self._seen = Seen()
            self._seen.begin(item.kind)
            self.steps.append(self._call(item) if item.kind == "call" else self._result(item))
            self.size += _weight(item)

    def _take_back(self) -> None:
        item = self.steps.pop().item
        self.size -= _weight(item)
        if self._linked:
            self._seen.take_back()
        if item.kind == "call":
            self._calls[item.call_id].pop()
            if not self._calls[item.call_id]:
                del self._calls[item.call_id]

    def _call(self, item: Item) -> Step:
        self._calls.setdefault(item.call_id, []).append(item)
        for line in lines_of(item.texts[0]):
            self._seen.show(line)
        last = self.steps[-1] if self.steps else None
        return Step(item, (), 0, last.turn + (last.item.kind == "result") if last else 0)

    def _result(self, item: Item) -> Step:
        call = self._calls[item.call_id][-1] if item.call_id in self._calls else Item("call", texts=("",))
        request = (call.tool, *call.texts)
        turn = self.steps[-1].turn if self.steps else 0
        whole = self._needs_full_text(request, turn)
        referred = False

        def rewrite(lines: list[str]) -> list[str]:
            nonlocal referred
            shown, shortened = compact_lines(lines, self._seen, self._level, call.texts[0], whole=whole)
            referred |= shortened
            return shown

        texts = tuple(
            rewrite_lines(without_controls(text, call.texts[0]), rewrite, respell=self._level == "noise")
            for text in item.texts
        )
        removed = sum(map(_bytes, item.texts)) - sum(map(_bytes, texts))
        failed_edit = any(words in text[:2000] for text in item.texts for words in _FAILED_EDITS)
        return Step(item, texts, removed, turn, request if referred else None, failed_edit)

    def _needs_full_text(self, request: tuple[str, ...], turn: int) -> bool:
        """An agent that asks again for what was just shortened, or whose edit just missed, has to see the text."""
        return any(
            (step.request == request and step.turn == turn - 1) or (step.failed_edit and step.turn >= turn - 2)
            for step in self.steps[-_RECENT:]
        )


def compact_lines(
    lines: list[str], seen: Seen, level: Level, command: str | None, *, whole: bool = False
) -> tuple[list[str], bool]:
    """The lines to show, and whether any of them is a marker."""
    if "\x1b" in (text := "\n".join(lines)):
        lines = without_controls(text, command or "").split("\n")
    if any(map(looks_like_marker, lines)):
        lines, whole = [VERBATIM, *lines], True
    if whole:
        for line in lines:
            seen.show(line)
        return lines, False
    shown = seen.shorten(fold_chatter(lines, command) if level == "noise" else lines)
    return shown, shown != lines


def without_controls(text: str, command: str) -> str:
    """In a file the codes are content, and in a diff of words they are the only sign of what changed."""
    if "\x1b" not in text or _COLOURED_HUNK in text or shows_text(command):
        return text
    plain = _CONTROL_CODES.sub("", text)
    return plain if plain.strip() else text  # Anthropic refuses a blank text block.


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def _weight(item: Item) -> int:
    """Roughly the bytes that remembering an item takes: three copies of its text, and an index entry a line."""
    return 500 + sum(3 * len(text) + 250 * (text.count("\n") + text.count("\\n")) for text in item.texts)
