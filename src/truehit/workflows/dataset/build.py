"""Turns drafts, which are records without a cosine, into a file of records."""

import asyncio
import gzip
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np
from semantic_cache.records import Record, RecordError, parse_record

from truehit.errors import InputError
from truehit.judge.embedder import LocalEmbedder
from truehit.judge.pairs import read_pairs
from truehit.judge.remote_embedder import RemoteEmbedder

Embed = Callable[[list[str]], Awaitable[list[np.ndarray | None]]]
PAIRS_PER_CALL = 32


class Endpoint(NamedTuple):
    """An OpenAI-compatible embeddings endpoint."""

    url: str
    model: str
    key: str | None = None
    dimensions: int | None = None


def pair_drafts(path: Path) -> list[Record]:
    """A user's labelled pairs, all read before the first is embedded, so that a bad row costs nothing."""
    drafts: dict[str, Record] = {}
    for number, pair in enumerate(read_pairs(path, labelled=True), 1):
        name = str(pair.id)
        if name in drafts:
            raise InputError(f"{path}: pair {number} repeats the id {name!r}")
        case = pair.case or ("safe" if pair.label else "unsafe")
        try:
            drafts[name] = parse_record(msgspec.structs.asdict(pair) | {"case": case, "cosine": 0})
        except RecordError as error:
            raise InputError(f"{path}: pair {number}: {error}") from None
    if not drafts:
        raise InputError(f"{path} holds no pairs")
    return list(drafts.values())


async def build(
    drafts: Iterable[Record], output: Path, remote: Endpoint | None = None, models_dir: Path | None = None
) -> list[Record]:
    """Embed the drafts and write them. The same vectors give the same bytes; a failure leaves `output` as it was."""
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: give a file name in a folder that exists")
    records = []
    async with _embedder(remote, models_dir) as (name, embed):
        for batch in _batches(drafts):
            texts = list(dict.fromkeys(text for draft in batch for text in (draft.q_new, draft.q_cached)))
            vectors = dict(zip(texts, await embed(texts), strict=True))
            records += [replace(draft, cosine=_cosine(draft, vectors), embedder=name) for draft in batch]
    _write(records, output)
    return records


@asynccontextmanager
async def _embedder(remote: Endpoint | None, models_dir: Path | None) -> AsyncIterator[tuple[str, Embed]]:
    if remote:
        async with aclosing(
            RemoteEmbedder(remote.url, remote.model, remote.key, dimensions=remote.dimensions)
        ) as client:
            yield remote.model + (f" ({remote.dimensions} dimensions)" if remote.dimensions else ""), client.embed
    else:
        local = LocalEmbedder.load(models_dir)
        yield local.id, lambda texts: asyncio.to_thread(local.embed, texts)


def _batches(drafts: Iterable[Record]) -> Iterator[list[Record]]:
    remaining = iter(drafts)
    while batch := list(islice(remaining, PAIRS_PER_CALL)):
        yield batch


def _cosine(draft: Record, vectors: dict[str, np.ndarray | None]) -> float:
    new, cached = vectors[draft.q_new], vectors[draft.q_cached]
    if new is None or cached is None:
        field = "q_new" if new is None else "q_cached"
        raise InputError(f"pair {draft.id}: the embedder cannot read {field} to its end; shorten or remove the pair")
    return round(float(new.astype(np.float64) @ cached.astype(np.float64)), 4)


def _write(records: list[Record], output: Path) -> None:
    with TemporaryDirectory(dir=output.parent) as folder:
        unfinished = Path(folder, output.name)
        zipped = output.suffix.lower() == ".gz"
        with (
            unfinished.open("wb") as file,
            gzip.GzipFile("", "wb", 9, file, 0) if zipped else nullcontext(file) as sink,
        ):
            for record in records:
                sink.write(json.dumps(record.to_json(), ensure_ascii=False).encode() + b"\n")
        unfinished.replace(output)
