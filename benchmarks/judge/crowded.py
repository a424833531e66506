"""The whole lookup in a crowded cache: what is served, rightly and wrongly, and how fast beside GPTCache.

python -m benchmarks.judge.crowded --data PAIRS_FOLDER
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median
from time import perf_counter

import platformdirs
import typer

import truehit
from benchmarks.judge.traffic import Ask, asks, entries, fill
from benchmarks.speed.peers import environment
from benchmarks.speed.table import Rows, duration, versus
from truehit.judge.cascade import MODEL_REASON
from truehit.judge.report import share

GPTCACHE = ("gptcache==0.1.44", "faiss-cpu", "sqlalchemy", "onnxruntime", "tokenizers<1", "huggingface-hub")
KEPT = platformdirs.user_cache_path("truehit")
_TIMED = 120


@contextmanager
def crowded_cache(size: int, data: Path | None) -> Iterator[truehit.Cache]:
    """A throwaway copy of the filled cache, so that no verdict is remembered from an earlier run."""
    filled = KEPT / f"crowded-{size}"
    if not (filled / "complete").exists():
        fill(filled, entries(size, data))
        (filled / "complete").touch()
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(filled, scratch, dirs_exist_ok=True)
        with truehit.Cache(scratch, semantic_deadline="60s", ttl="1000d") as cache:
            cache.get("Which question loads the index?")
            yield cache


def serves(data: Path | None, sizes: list[int]) -> Rows:
    yield "Entries", "Answerable requests served", "Wrong, per request", "Wrong, per hit", "Of them, from another group"
    requests = asks("test")
    for size in sizes:
        with crowded_cache(size, data) as cache:
            hits = [(ask, hit.text) for ask in requests if (hit := cache.get(ask.text))]
        wrong = [(ask, answer) for ask, answer in hits if answer != ask.answer]
        answerable = sum(ask.answer is not None for ask in requests)
        shares = (
            share(len(hits) - len(wrong), answerable),
            share(len(wrong), len(requests)),
            share(len(wrong), len(hits)),
        )
        yield f"{size:,}", *shares, str(sum(not answer.startswith(ask.group) for ask, answer in wrong))


def gptcache_seconds(peers: Path, size: int, requests: list[Ask]) -> list[float]:
    cached = {answer: question for question, answer in entries(10_000, None).items()}
    pairs = [(ask.text, cached[ask.group]) for ask in requests if ask.group in cached]
    command = [
        environment(peers / "gptcache", *GPTCACHE) / "bin" / "python",
        Path(__file__).with_name("gptcache_hits.py"),
    ]
    job = json.dumps({"size": size, "pairs": pairs})
    return json.loads(subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True).stdout)


def semantic_hits(peers: Path, data: Path | None = None, sizes: tuple[int, ...] = (10_000,)) -> Rows:
    yield "Entries", "Judged first hit, median", "Mean", "Miss, median", "GPTCache's unjudged hit", "Ratio", "Target"
    requests = [ask for ask in asks("test") if ask.answer][::2][:_TIMED]
    for size in sizes:
        hits, misses = [], []
        with crowded_cache(size, data) as cache:
            for ask in requests:
                started = perf_counter()
                hit = cache.get(ask.text)
                if not hit or hit.reason == MODEL_REASON:
                    (hits if hit else misses).append(perf_counter() - started)
        theirs = median(gptcache_seconds(peers, size, requests))
        times = map(duration, (median(hits), mean(hits), median(misses), theirs))
        yield f"{size:,}", *times, *versus(median(hits), theirs, at_most=3)


def main(
    data: Path | None = None,
    size: list[int] = [10_000, 100_000],  # noqa: B006 - typer reads the default, and nothing changes it.
    peers: Path = KEPT / "peers",
    quality: bool = True,
    speed: bool = True,
) -> None:
    for rows in [serves(data, size)] * quality + [semantic_hits(peers, data, tuple(size))] * speed:
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
