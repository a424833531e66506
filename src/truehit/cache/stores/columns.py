"""Records to rows and back. Users' text is stored as UTF-8 bytes, because PostgreSQL's text cannot hold a NUL."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import astuple

from truehit.cache.records import Decision, Entry
from truehit.usage import Usage

ENTRY_COLUMNS = ", ".join(Entry.__struct_fields__)
DECISION_COLUMNS = ", ".join(Decision.__struct_fields__)

_DECISION_TEXTS = [
    name in ("q_new", "q_cached", "cached_answer", "fresh_answer") for name in Decision.__struct_fields__
]
_read_usage = msgspec.json.Decoder(Usage).decode


def placeholders(count: int) -> str:
    return ", ".join("?" * count)


def entry_row(entry: Entry) -> tuple[Any, ...]:
    *labels, usage, question, reply = astuple(entry)
    return (*labels, msgspec.json.encode(usage), question and question.encode(), reply)


def read_entry(row: Sequence[Any]) -> Entry:
    *fields, usage, question, reply = row
    fields += _read_usage(usage), question and question.decode(), reply
    return Entry(*fields)


def decision_row(decision: Decision) -> tuple[Any, ...]:
    fields = zip(astuple(decision), _DECISION_TEXTS, strict=True)
    return tuple(value.encode() if is_text and value is not None else value for value, is_text in fields)


def read_decision(row: Sequence[Any]) -> Decision:
    fields = zip(row, _DECISION_TEXTS, strict=True)
    decision = Decision(*(value.decode() if is_text and value is not None else value for value, is_text in fields))
    decision.shadow = bool(decision.shadow)
    decision.label = None if decision.label is None else bool(decision.label)
    return decision
