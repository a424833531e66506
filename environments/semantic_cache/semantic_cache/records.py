"""Records: labelled pairs of queries, one JSON object a line."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from semantic_cache.prompt import build_messages, build_prompt
from semantic_cache.verdict import EQUIVALENT, NOT_EQUIVALENT, Verdict

FORMAT_VERSION = 1
BAND = (0.93, 0.97)
SPLITS = {
    "seed": Path(__file__).with_name("data") / "seed.jsonl",
    "train": Path(__file__).with_name("data") / "train.jsonl.gz",
}
DERIVED_FIELDS = ("raw", "raw_tokens", "total_lines", "boundary")


class RecordError(ValueError):
    """A file of records, or a selection from it, is not usable."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Record:
    id: str
    case: str
    q_new: str
    q_cached: str
    cached_answer: str
    cosine: float
    label: bool
    """True if the cached answer is safe to serve for the new query."""
    critical: str = ""
    """Why the pair is tricky."""
    embedder: str = ""
    """What computed the cosine."""

    @property
    def raw(self) -> str:
        return build_prompt(self.q_new, self.q_cached, self.cached_answer, self.cosine)

    @property
    def messages(self) -> list[dict[str, str]]:
        return build_messages(self.q_new, self.q_cached, self.cached_answer, self.cosine)

    @property
    def boundary(self) -> bool:
        return BAND[0] <= self.cosine <= BAND[1]

    @property
    def answer(self) -> Verdict:
        return EQUIVALENT if self.label else NOT_EQUIVALENT

    def to_json(self) -> dict[str, Any]:
        raw = self.raw
        derived = (raw, len(raw.split()), len(raw.splitlines()), self.boundary)
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return stored | dict(zip(DERIVED_FIELDS, derived, strict=True)) | {"version": FORMAT_VERSION}


def load_records(
    num_records: int | None = None,
    offset: int = 0,
    cases: str | Iterable[str] | None = None,
    seed_path: str | Path | None = None,
    split: str = "seed",
) -> list[Record]:
    """Read `seed_path` or a bundled split, keep `cases`, skip `offset` records, and take up to `num_records`."""
    if split not in SPLITS:
        raise RecordError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    if seed_path is not None and split != "seed":
        raise RecordError(f"give a file of records or the {split} split, not both")
    if offset < 0 or (num_records is not None and num_records < 1):
        raise RecordError(f"offset must be at least 0 and num_records at least 1; got {offset} and {num_records}")
    records = []
    for item in scan(SPLITS[split] if seed_path is None else Path(seed_path).expanduser()):
        if isinstance(item, RecordError):
            raise item
        records.append(item)
    if cases is not None:
        records = _of_cases(records, cases)
    if offset >= len(records):
        raise RecordError(f"the selection is empty: offset {offset} skips all {len(records)} records")
    return records[offset:][:num_records]


def scan(path: Path, *, check_derived: bool = False) -> Iterator[Record | RecordError]:
    """Each line's record or its fault. Derived fields are never trusted, only compared when `check_derived` is set."""
    line_of_id: dict[str, int] = {}
    empty = True
    for number, line in _lines(path):
        empty = False
        try:
            fields = _decode(line)
            record = parse_record(fields)
            if (first := line_of_id.setdefault(record.id, number)) != number:
                raise RecordError(f"the id {record.id!r} is already on line {first}")
            if check_derived:
                _check_derived(record, fields)
        except RecordError as error:
            yield RecordError(f"{path}, line {number}: {error}")
        else:
            yield record
    if empty:
        raise RecordError(f"{path} holds no records")


def _of_cases(records: list[Record], cases: str | Iterable[str]) -> list[Record]:
    names = (cases if isinstance(cases, str) else ",".join(cases)).split(",")
    wanted, known = {name.strip() for name in names} - {""}, {record.case for record in records}
    if not wanted or wanted - known:
        problem = f"unknown case {min(wanted - known)!r}" if wanted else "the selection is empty: no case is named"
        raise RecordError(f"{problem}; choose from {', '.join(sorted(known))}")
    return [record for record in records if record.case in wanted]


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
    except (OSError, EOFError, zlib.error) as error:
        raise RecordError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _decode(line: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise RecordError("not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise RecordError(f"expected one JSON object a line ({getattr(error, 'msg', error)})") from None
    if not isinstance(fields, dict):
        raise RecordError("expected one JSON object a line")
    return fields


def parse_record(fields: dict[str, Any]) -> Record:
    if fields.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise _bad(fields, "version", f"{FORMAT_VERSION}, the format that this release reads")
    if type(fields.get("id")) is int:
        fields = fields | {"id": str(fields["id"])}
    texts = {name: _text(fields, name) for name in ("id", "case", "q_new", "q_cached", "cached_answer")}
    texts |= {name: _text(fields, name) for name in ("critical", "embedder") if fields.get(name)}
    cosine, label = fields.get("cosine"), fields.get("label")
    if isinstance(cosine, bool) or not isinstance(cosine, int | float) or not -1 <= cosine <= 1:
        raise _bad(fields, "cosine", "a number from -1 to 1")
    if label not in (True, False, EQUIVALENT, NOT_EQUIVALENT):
        raise _bad(fields, "label", "true (safe to serve) or false")
    return Record(**texts, cosine=round(float(cosine), 4), label=label in (True, EQUIVALENT))


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    if not isinstance(value, str) or not (value.strip() or name == "cached_answer"):
        raise _bad(fields, name, "some text")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise RecordError(f"{name} holds half of a surrogate pair") from None
    return value


def _check_derived(record: Record, fields: dict[str, Any]) -> None:
    expected = record.to_json()
    for name in ("cosine", *DERIVED_FIELDS):
        if fields.get(name) != expected[name]:
            raise _bad(
                fields, name, "the prompt built from this record" if name == "raw" else json.dumps(expected[name])
            )


def _bad(fields: dict[str, Any], name: str, expected: str) -> RecordError:
    found = json.dumps(fields[name])[:40] if name in fields else "missing"
    return RecordError(f"{name} is {found}; expected {expected}")
