"""A store with one huge partition and thousands of small ones: search, recall, start, memory and eviction.

python -m benchmarks.stores fill FOLDER [--entries 1000000] [--store POSTGRESQL_URL]
python -m benchmarks.stores search|serve|evict FOLDER [--store POSTGRESQL_URL]

The store must be empty before `fill`, and `evict` removes a tenth of it. The vectors are synthetic: see `Vectors`.
"""

import argparse
import asyncio
import re
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import cycle
from pathlib import Path

import aiohttp
import msgspec
import numpy as np
from aiohttp import web
from msgspec.structs import replace

from benchmarks.servers import Server, free_port, running
from benchmarks.speed.provider import handle
from truehit.cache.keys import digest
from truehit.cache.records import Batch, Embedding, Purge
from truehit.cache.settings import CacheSettings
from truehit.cache.stores import Store, store_for

QUESTION = "How do I turn on dark mode?"
NEIGHBOURS, QUERIES, SMALL_SPACES, STEP = 3, 1_000, 2_000, 5_000
PLAN = "plan.msgpack"


class Case(msgspec.Struct):
    space: bytes
    query: bytes
    exact: list[bytes]
    """The keys that exact search finds, nearest first."""

    async def search(self, store: Store) -> list[bytes]:
        return [key for key, _ in await store.nearest(self.space, np.frombuffer(self.query, "f4"), NEIGHBOURS)]


class Plan(msgspec.Struct):
    upstream_port: int
    cases: dict[str, list[Case]]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Vectors:
    """Mixes of real embeddings of the corpus's questions, and queries that differ from them as paraphrases do."""

    def __init__(self, cache: Path) -> None:
        if not cache.exists():
            from truehit.judge.embedder import LocalEmbedder
            from truehit.judge.training.groups import read_groups

            groups = [group for group in read_groups() if len(group.same) > 1 and group.near and not group.mined]
            texts = [[*group.same[:2], group.near[0].query, group.near[-1].query] for group in groups]
            np.save(cache, list(map(LocalEmbedder.load().embed, texts)))
        real = np.load(cache)
        self._real, self._rewordings = real.reshape(-1, real.shape[-1]), real[:, 1] - real[:, 0]
        self._random = np.random.default_rng(1)

    def stored(self, count: int) -> np.ndarray:
        mixed = sum(weight * self._random.choice(self._real, count) for weight in (1, 0.7, 0.5))
        return unit(mixed).astype("<f2")

    def near(self, stored: np.ndarray) -> np.ndarray:
        """A query for each vector, at a cosine from 0.6 to 0.95."""
        stored = stored.astype(np.float32)
        rewordings = self._random.choice(self._rewordings[self._rewordings.any(axis=1)], len(stored))
        aside = unit(rewordings - np.vecdot(rewordings, stored)[:, None] * stored)
        cosines = self._random.uniform(0.6, 0.95, (len(stored), 1))
        return (cosines * stored + np.sqrt(1 - cosines**2) * aside).astype(np.float32)


def key_of(space: bytes, row: int) -> bytes:
    return digest(space, int(row))


def exact_neighbours(stored: np.ndarray, queries: np.ndarray) -> np.ndarray:
    best, rows = np.empty((len(queries), 0), np.float32), np.empty((len(queries), 0), int)
    for start in range(0, len(stored), STEP):
        cosines = queries @ stored[start : start + STEP].astype(np.float32).T
        for _ in range(min(NEIGHBOURS, cosines.shape[1])):
            top = cosines.argmax(axis=1, keepdims=True)
            best, rows = np.hstack([best, np.take_along_axis(cosines, top, 1)]), np.hstack([rows, start + top])
            np.put_along_axis(cosines, top, -2, 1)
    return np.take_along_axis(rows, np.argsort(-best)[:, :NEIGHBOURS], 1)


@asynccontextmanager
async def proxy(settings: CacheSettings, upstream_port: int) -> AsyncIterator[Server]:
    """The upstream is part of every key, so it keeps its port from one run to the next."""
    upstream = web.ServerRunner(web.Server(handle, access_log=None))
    await upstream.setup()
    await web.TCPSite(upstream, "127.0.0.1", upstream_port).start()
    command = [sys.executable, "-m", "truehit", "serve", "--upstream", f"http://127.0.0.1:{upstream_port}"]
    command += ["--data-dir", str(settings.data_dir), "--max-size", "100GB", "--ttl", "30d"]
    with running(command, "/readyz", TRUEHIT_STORE=settings.store or "") as server:
        yield server
    await upstream.cleanup()


async def ask(server: Server, question: str) -> str:
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": question}]}
    async with aiohttp.request("POST", f"{server.url}/v1/chat/completions", json=body) as reply:
        return reply.headers["x-truehit-cache"]


async def fill(store: Store, settings: CacheSettings, count: int) -> None:
    """One real entry comes through the proxy, and the huge partition is built around it."""
    async with proxy(settings, port := free_port()) as server:
        await ask(server, QUESTION)
        while not (first := await store.database.scan("SELECT entry_key, space FROM vectors")):
            await asyncio.sleep(0.1)
    ((real_key, huge),) = first
    ((embedder,),) = await store.database.scan("SELECT embedder FROM entries")
    real, vectors = await store.entry(real_key), Vectors(settings.data_dir / "embeddings.npy")
    assert real

    async def write(rows: list[tuple[bytes, int, np.ndarray]]) -> None:
        batch = Batch()
        for space, row, vector in rows:
            key = key_of(space, row)
            batch.entries[key] = replace(real, key=key, id=key.hex()[:32], created=time.time(), question=f"No. {row}?")
            batch.embeddings.setdefault(space, []).append(Embedding(key, embedder, space, vector.tobytes()))
        await store.write(batch, 0)

    stored = np.concatenate([vectors.stored(STEP) for _ in range(count // STEP)])
    sizes = np.geomspace(1, 300, SMALL_SPACES * count // 1_000_000).astype(int)
    small = {digest(number): vectors.stored(size) for number, size in enumerate(sizes)}
    started, steps = time.perf_counter(), count // STEP
    for step in range(steps):
        rows = [(huge, row, stored[row]) for row in range(step * STEP, (step + 1) * STEP)]
        await write(rows + [(space, *row) for space in list(small)[step::steps] for row in enumerate(small[space])])
    seconds = time.perf_counter() - started
    print(f"wrote {count:,}, and {sizes.sum():,} in {len(small):,} small partitions: {seconds:.0f} s")

    def case(space: bytes, query: np.ndarray, rows: np.ndarray) -> Case:
        return Case(space, query.tobytes(), [key_of(space, row) for row in rows])

    plan = Plan(port, {"paraphrase-like": [], "unrelated": [], "small partitions": []})
    queries = np.vstack([vectors.near(stored[:: count // QUERIES]), unit(vectors.stored(QUERIES).astype("f4"))])
    for number, rows in enumerate(exact_neighbours(stored, queries)):
        plan.cases["paraphrase-like" if number < QUERIES else "unrelated"].append(case(huge, queries[number], rows))
    for space, few in sorted(small.items()):
        query = vectors.near(few[:1])
        plan.cases["small partitions"].append(case(space, query[0], exact_neighbours(few, query)[0]))
    (settings.data_dir / PLAN).write_bytes(msgspec.msgpack.encode(plan))


def milliseconds(seconds: list[float]) -> str:
    p50, p99, longest = np.percentile(seconds, [50, 99, 100]) * 1000
    return f"p50 {p50:.2f} ms, p99 {p99:.2f} ms, longest {longest:.0f} ms"


async def timed_during(task: asyncio.Task, action: Callable[[], Awaitable[object]], pause: float) -> str:
    """Timed from when each action was due, so that a blocked event loop counts too."""
    seconds = []
    while not task.done():
        due = time.perf_counter() + pause
        await asyncio.sleep(pause)
        await action()
        seconds.append(time.perf_counter() - due)
    return milliseconds(seconds)


async def search(store: Store, plan: Plan) -> None:
    started, small = time.perf_counter(), cycle(plan.cases["small partitions"])
    first = asyncio.create_task(plan.cases["paraphrase-like"][0].search(store))
    others = await timed_during(first, lambda: next(small).search(store), 0.02)
    print(f"first search: {time.perf_counter() - started:.1f} s; small partitions meanwhile: {others}")
    for name, cases in plan.cases.items():
        seconds, nearest, found = [], 0, 0
        for case in cases:
            started = time.perf_counter()
            keys = await case.search(store)
            seconds.append(time.perf_counter() - started)
            nearest += case.exact[0] in keys
            found += len(set(case.exact) & set(keys))
        recall = found / sum(len(case.exact) for case in cases)
        print(f"{name}: {milliseconds(seconds)}; recall {recall:.4f}, of the nearest {nearest / len(cases):.4f}")


async def serve(settings: CacheSettings, plan: Plan) -> None:
    """Each try ends in another number of blanks, so that only a search can answer it."""
    started, blanks = time.perf_counter(), cycle(np.random.default_rng().permutation(500))
    async with proxy(settings, plan.upstream_port) as server:
        print(f"ready: {server.seconds_to_ready:.1f} s; a repeat is a hit: {await ask(server, QUESTION) == 'exact'}")
        while await ask(server, QUESTION.lower() + " " * next(blanks)) != "semantic":
            await asyncio.sleep(0.1)
        print(f"first semantic hit in the huge partition: {time.perf_counter() - started:.1f} s after the start")
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
        print(f"peak memory of the proxy: {int(peak) // 1024} MB")


async def evict(store: Store, other_worker: Store, plan: Plan) -> None:
    cases, select = cycle(plan.cases["paraphrase-like"]), "SELECT COUNT(*), SUM(size) FROM entries"
    await next(cases).search(store)
    ((before, size),) = await store.database.scan(select)
    started = time.perf_counter()
    trim = asyncio.create_task(store.trim(lifetime=1e9, retention=1e9, max_size=float(size) - 1))
    reads, searches, writes = await asyncio.gather(
        timed_during(trim, lambda: store.entry(next(cases).exact[0]), 0.01),
        timed_during(trim, lambda: next(cases).search(store), 0.05),
        timed_during(trim, lambda: other_worker.purge(Purge(0, id="none")), 0.2),
    )
    seconds, ((after, _),) = time.perf_counter() - started, await store.database.scan(select)
    print(f"evicted {before - after:,} in {seconds:.0f} s. Meanwhile,\n  exact reads: {reads}\n  searches: {searches}")
    print(f"  another worker's purges: {writes}")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["fill", "search", "serve", "evict"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--entries", type=int, default=1_000_000, help=f"a multiple of {STEP}")
    parser.add_argument("--store")
    given = parser.parse_args()
    settings = CacheSettings.parse({"data_dir": given.folder, "store": given.store})
    async with store_for(settings) as store, store_for(settings) as other_worker:
        if given.step == "fill":
            return await fill(store, settings, given.entries)
        plan = msgspec.msgpack.decode((given.folder / PLAN).read_bytes(), type=Plan)
        if given.step == "search":
            await search(store, plan)
        elif given.step == "serve":
            await serve(settings, plan)
        else:
            await evict(store, other_worker, plan)


if __name__ == "__main__":
    asyncio.run(main())
