"""`truehit.Cache`, called from Python."""

import asyncio
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

import truehit
from benchmarks.judge.crowded import crowded_cache, gptcache_seconds
from benchmarks.judge.traffic import asks
from benchmarks.speed.inputs import SIZES, distinct_questions, request_of_size
from benchmarks.speed.table import Rows, duration, versus

REPEATS = 50


def median_seconds(call: Callable[..., object], *arguments: list[object]) -> float:
    times = []
    for given in zip(*arguments, strict=True):
        started = perf_counter()
        call(*given)
        times.append(perf_counter() - started)
    return median(times)


def repeated_paraphrase(peers: Path) -> Rows:
    yield "Entries", "truehit", "GPTCache's hit", "Ratio", "Target"
    requests = [ask for ask in asks("test") if ask.answer][:REPEATS]
    with crowded_cache(10_000, None) as cache:
        served: list = [ask.text for ask in requests if cache.get(ask.text)]
        ours = median_seconds(cache.get, served * 20)
    theirs = median(gptcache_seconds(peers, 10_000, requests))
    yield "10,000", duration(ours), duration(theirs), *versus(ours, theirs, at_most=0.1)


def python_api(_: Path) -> Rows:
    yield "Request", "`put`", "`get`, exact hit", "`aget`, exact hit", "`get`, miss"
    questions = iter(distinct_questions())

    async def async_seconds(cache: truehit.Cache, requests: list[dict[str, object]]) -> float:
        started = perf_counter()
        for request in requests:
            await cache.aget(request)
        return (perf_counter() - started) / len(requests)

    with tempfile.TemporaryDirectory() as folder, truehit.Cache(folder) as cache:
        for name, size in SIZES.items():
            requests: list = [request_of_size("chat", size, next(questions)) for _ in range(2 * REPEATS)]
            stored, new = requests[:REPEATS], requests[REPEATS:]
            put = median_seconds(cache.put, stored, ["An answer."] * REPEATS)
            hit, async_hit = median_seconds(cache.get, stored), asyncio.run(async_seconds(cache, stored))
            yield name, *map(duration, (put, hit, async_hit, median_seconds(cache.get, new)))
