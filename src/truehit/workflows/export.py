"""Write the labelled pairs as records, for `truehit train`, `truehit calibrate` and the environment."""

import asyncio
import gzip
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec
from semantic_cache.records import Record

from truehit.cache.keys import digest, pair_key
from truehit.cache.records import Decision
from truehit.cache.settings import CacheSettings
from truehit.cache.stores import existing_store
from truehit.cache.stores.history import labelled_decisions
from truehit.cache.stores.labels import CALLER, OPERATOR, authority
from truehit.errors import InputError

LABELLERS = (OPERATOR, CALLER, "llm")


def export_pairs(
    settings: CacheSettings,
    out: Path | None,
    *,
    calibration: Path | None = None,
    calibration_share: float = 0.5,
    labelled_by: Collection[str] = LABELLERS,
    namespace: str | None = None,
) -> list[str]:
    """Write to `out`, or to standard output, and return a summary of each file."""
    if unknown := set(labelled_by) - set(LABELLERS):
        raise InputError(f"--by takes {', '.join(LABELLERS)}, not {min(unknown)!r}")
    for path in filter(None, (out, calibration)):
        if not path.name.lower().endswith((".jsonl", ".jsonl.gz")):
            raise InputError(f"the export is JSON lines, so name it like pairs.jsonl or pairs.jsonl.gz, not {path}")
    if out and calibration and out.resolve() == calibration.resolve():
        raise InputError("the calibration pairs need a file of their own")
    pairs = asyncio.run(_best_labels(settings, labelled_by, namespace))
    if not pairs:
        raise InputError(
            "there are no such labelled pairs yet. Mark hits in the dashboard, send feedback, or run the audit"
        )
    files: dict[Path | None, list[Decision]] = {out: [], calibration or out: []}
    for pair in pairs:
        files[calibration if calibration and _draw(pair) < calibration_share else out].append(pair)
    return [_write(path, chosen) for path, chosen in files.items()]


async def _best_labels(settings: CacheSettings, labelled_by: Collection[str], namespace: str | None) -> list[Decision]:
    """One label for each pair, oldest first: that of the highest authority, and among equals a "wrong"."""
    best: dict[tuple[str, str], Decision] = {}
    async with existing_store(settings) as store:
        async for each in labelled_decisions(store):
            if (each.labelled_by or "").partition(":")[0] in labelled_by and namespace in (None, each.namespace):
                texts = each.q_new, each.q_cached
                best[texts] = max(best.get(texts, each), each, key=lambda d: (authority(d.labelled_by), not d.label))
    return list(reversed(best.values()))


def _draw(pair: Decision) -> float:
    """A pair falls on the same side in every export, so that none is calibrated on after it was trained on."""
    return int.from_bytes(pair_key(b"", pair.q_new, pair.q_cached)[:4]) / 2**32


def _lines(pairs: list[Decision]) -> Iterable[bytes]:
    for pair in pairs:
        record = Record(
            id=digest(pair.q_new, pair.q_cached).hex()[:16],
            case={"served": "hit", "refused": "refusal"}.get(pair.kind, "audit"),
            q_new=pair.q_new,
            q_cached=pair.q_cached,
            cached_answer=pair.cached_answer,
            cosine=round(pair.cosine, 4),
            label=bool(pair.label),
        )
        yield msgspec.json.encode(record.to_json() | {"labelled_by": pair.labelled_by}) + b"\n"


def _write(path: Path | None, pairs: list[Decision]) -> str:
    if path is None:
        sys.stdout.buffer.writelines(_lines(pairs))
    else:
        # The file holds users' prompts, so it is as private as the store.
        path.touch(0o600)
        with gzip.open(path, "wb") if path.suffix.lower() == ".gz" else path.open("wb") as file:
            file.writelines(_lines(pairs))
    safe = sum(bool(pair.label) for pair in pairs)
    return f"Wrote {safe:,} safe and {len(pairs) - safe:,} unsafe pairs to {path or 'standard output'}."
