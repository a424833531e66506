"""Validates and describes a file of records."""

from collections import Counter
from pathlib import Path

from semantic_cache.records import BAND, Record, RecordError, scan

from truehit.errors import InputError

COSINE_RULE = 0.95
"""The usual threshold of caches that serve on cosine alone."""
FAULTS_SHOWN = 20


def validate(path: Path) -> list[Record]:
    """The file's records, or an error that names each line at fault."""
    try:
        items = list(scan(path, check_derived=True))
    except RecordError as error:
        raise InputError(str(error)) from None
    if faults := [str(item) for item in items if isinstance(item, RecordError)]:
        more = [f"and {len(faults) - FAULTS_SHOWN} more"] if len(faults) > FAULTS_SHOWN else []
        raise InputError(
            "\n".join([f"{len(faults)} of {len(items)} records are invalid", *faults[:FAULTS_SHOWN], *more])
        )
    return [item for item in items if isinstance(item, Record)]


def describe(records: list[Record]) -> str:
    counts = {
        "records": len(records),
        "safe": sum(record.label for record in records),
        f"safe below cosine {COSINE_RULE}": sum(record.label and record.cosine < COSINE_RULE for record in records),
        f"unsafe at {COSINE_RULE} or more": sum(
            not record.label and record.cosine >= COSINE_RULE for record in records
        ),
        f"in the band {BAND[0]} to {BAND[1]}": sum(record.boundary for record in records),
        "cases": ", ".join(f"{case} {count}" for case, count in Counter(r.case for r in records).most_common()),
        "embedder": ", ".join(sorted({record.embedder or "not recorded" for record in records})),
    }
    return "\n".join(f"{name}: {value}" for name, value in counts.items())
