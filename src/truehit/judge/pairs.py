"""Pairs of questions, as users' files hold them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from truehit.errors import InputError
from truehit.rows import Row, read_rows

_LABELS = dict.fromkeys(("true", "1", "1.0", "yes", "y", "safe", "equivalent"), True) | dict.fromkeys(
    ("false", "0", "0.0", "no", "n", "unsafe", "not_equivalent"), False
)


class Pair(msgspec.Struct, frozen=True):
    q_new: str
    q_cached: str
    label: bool | None = None
    """True if the cached answer is safe to serve for the new question."""
    case: str = ""
    id: str | int = ""
    """The file's own id, or else the pair's number, counted from 1."""
    cached_answer: str = ""


def read_pairs(path: Path, *, labelled: bool = False) -> Iterator[Pair]:
    """Yield the pairs of a JSONL, JSON or CSV file. With `labelled`, a pair without a label is an error."""
    for number, row in enumerate(read_rows(path, columns=("q_new", "q_cached")), 1):
        given_id = row.fields.get("id")
        yield Pair(
            q_new=_question(row, "q_new"),
            q_cached=_question(row, "q_cached"),
            label=_label(row, required=labelled),
            case=str(row.fields.get("case") or "").strip(),
            id=number if given_id in (None, "") else given_id if isinstance(given_id, int) else str(given_id).strip(),
            cached_answer=str(row.fields.get("cached_answer") or ""),
        )


def read_checked_pairs(path: Path) -> Iterable[Pair]:
    """The same pairs, after a quick pass that finds a bad row before any slow work is done on the good ones."""
    rereadable = os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises on a name that is too long.
    pairs: Iterable[Pair] = read_pairs(path) if rereadable else list(read_pairs(path))
    if not sum(1 for _ in pairs):
        raise InputError(f"{path} holds no pairs")
    return read_pairs(path) if rereadable else pairs


def _question(row: Row, name: str) -> str:
    value = row.fields.get(name)
    if not isinstance(value, str | None):
        raise row.error(f"{name} must be text")
    if not value or not value.strip():
        raise row.error(f"{name} is missing or empty")
    return value


def _label(row: Row, *, required: bool) -> bool | None:
    value = row.fields.get("label")
    text = "" if value is None else str(value).strip().lower()
    if not text and not required:
        return None
    if text not in _LABELS:
        problem = f"is {str(value)[:40]!r}" if text else "is missing"
        raise row.error(f"label {problem}; use true (safe to serve) or false")
    return _LABELS[text]
