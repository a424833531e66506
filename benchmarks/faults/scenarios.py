"""Each scenario asserts what must hold, and returns a line of figures. `scale` 1 is the full form."""

import asyncio
import gzip
import os
import resource
import signal
import sqlite3
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import replace
from time import monotonic

import aiohttp

from benchmarks.faults.rig import Rig, eventually, resources
from benchmarks.faults.traffic import Ask
from tests.support.postgres import private_postgres
from tests.support.provider import PATHS
from truehit.cache.report import build_report

EXACT_ONLY = {"x-truehit-exact-only": "true"}
LOSS_WINDOW_SECONDS = 1


async def hostile_peers(rig: Rig, scale: float) -> str:
    rig.provider.fault_rate, rig.traffic.features = 0.3, int(2_000 * scale)
    with rig.proxy(TRUEHIT_UPSTREAM_TIMEOUT="2s"):
        outcomes = await rig.traffic.run(int(20_000 * scale), 64, unruly=True)
    assert outcomes["exact"] + outcomes["semantic"] and outcomes["broken"] and outcomes["error"], outcomes
    return f"{dict(outcomes)}; {await rig.check():,} entries"


async def kills(rig: Rig, scale: float) -> str:
    """The loss window depends on time, so only the full form holds the proxy to it."""
    traffic, rounds = rig.traffic, max(int(100 * scale), 2)
    rig.provider.fault_rate, traffic.features, traffic.remember = 0.1, 3_000, True
    due: list[Ask] = []
    gone: list[Ask] = []
    counted = checked = 0
    for number in range(rounds + 1):
        with rig.proxy():
            rig.provider.fault_rate = 0
            for ask in due if scale >= 1 else ():
                assert await traffic.send(ask, headers=EXACT_ONLY) == "exact", f"lost {ask}"
                checked += 1
            for ask in gone:
                assert await traffic.send(ask) == "miss", f"a purge or a mark was lost: {ask}"
            if number == rounds:
                break
            gone = [await (_purged if number % 2 else _marked_wrong)(rig, 10_000 + number)]
            rig.provider.fault_rate = 0.1
            traffic.answered.clear()
            async with traffic.in_background():
                await asyncio.sleep(traffic.random.uniform(0, 2))
                killed = monotonic()
                os.kill(rig.pid, signal.SIGKILL)
        safe = [(ask, outcome) for time, ask, outcome in traffic.answered if time < killed - LOSS_WINDOW_SECONDS]
        due = [ask for ask, outcome in safe if outcome == "miss"]
        async with rig.store() as store:
            total = (await build_report(store, {})).requests["total"]
        assert scale < 1 or total - counted >= len(safe), "counts were lost"
        counted = total
    figures = f"{rounds} kills under {traffic.outcomes.total():,} requests"
    return f"{figures}; {checked:,} entries older than a second all kept; {await rig.check():,} entries"


async def _hit_on(rig: Rig, feature: int) -> Ask:
    ask = Ask("key-a", "chat", f"How do I enable feature {feature}?", namespace=str(feature))
    reworded = replace(ask, question=f"how do I enable feature {feature}")
    assert [await rig.traffic.send(each) for each in (ask, reworded)] == ["miss", "semantic"]
    return reworded


async def _marked_wrong(rig: Rig, feature: int) -> Ask:
    ask, traffic = await _hit_on(rig, feature), rig.traffic
    mark, headers = {"id": traffic.last_hit_id, "right": False}, {"authorization": f"Bearer {ask.key}"}
    async with traffic.session.post(f"{traffic.url}/truehit/feedback", json=mark, headers=headers) as response:
        assert response.status == 200
    return ask


async def _purged(rig: Rig, feature: int) -> Ask:
    ask = await _hit_on(rig, feature)
    command = [sys.executable, "-m", "truehit", "purge", "--namespace", str(feature), *rig.where]
    await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True)
    return ask


async def sigterm(rig: Rig, scale: float) -> str:
    """Holds many streams open at once, and then drains them."""
    count, traffic = int(1_000 * scale), rig.traffic
    asks = [replace(traffic.draw(), question=f"How do I enable feature {n}?", stream=True) for n in range(count)]
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    rig.provider.streams_may_end.clear()
    with rig.proxy() as server:
        streams = asyncio.gather(*map(traffic.send, asks))
        await eventually(lambda: asyncio.sleep(0, rig.provider.calls == count))
        memory, _, descriptors = resources(server)
        os.kill(server.pid, signal.SIGTERM)
        await asyncio.sleep(0.5)
        rig.provider.streams_may_end.set()
        assert await streams == ["miss"] * count
        assert (await asyncio.to_thread(os.waitid, os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)).si_status == 0
    async with rig.store() as store:
        assert (await build_report(store, {})).requests["miss"] == await rig.check() == count
    return f"{count:,} open streams in {memory} MB and {descriptors:,} descriptors; all drained, stored and counted"


async def through_outage(rig: Rig, scale: float, outage: AsyncIterator[None]) -> str:
    """Every request is answered while `outage` is at its yield, and afterwards new entries reach the store again."""
    traffic, requests = rig.traffic, int(3_000 * scale)
    traffic.features = requests
    await traffic.run(requests)
    async for _ in outage:
        await asyncio.sleep(0.3)
        during = await traffic.run(requests)
    assert not during["broken"] + during["error"], during
    before = await rig.check()

    async def caching_again() -> bool:
        return (await traffic.run(20))["miss"] > 0 and await rig.check() > before

    await eventually(caching_again)
    return f"meanwhile {dict(during)}; caching resumed unaided"


async def full_disk(rig: Rig, scale: float) -> str:
    """A file-size limit stands in for the disk: each write fails, as it would there."""

    async def outage() -> AsyncIterator[None]:
        resource.prlimit(rig.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        yield
        resource.prlimit(rig.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    with rig.proxy():
        return await through_outage(rig, scale, outage())


async def locked_database(rig: Rig, scale: float) -> str:
    async def outage() -> AsyncIterator[None]:
        with closing(sqlite3.connect(rig.data_dir / "truehit.db", 30, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            yield
            await asyncio.sleep(6 * scale)

    with rig.proxy():
        return await through_outage(rig, scale, outage())


async def damaged_vectors(rig: Rig, scale: float) -> str:
    async def outage() -> AsyncIterator[None]:
        with closing(sqlite3.connect(rig.data_dir / "truehit.db", 30, isolation_level=None)) as other:
            other.execute("DELETE FROM vectors WHERE seq % 4 = 0")
            other.execute("UPDATE vectors SET vector = randomblob(768) WHERE seq % 4 = 1")
            other.execute("UPDATE vectors SET vector = randomblob(5) WHERE seq % 40 = 2")
            other.execute("UPDATE vectors SET space = (SELECT MIN(space) FROM vectors) WHERE seq % 4 = 3")
        yield

    with rig.proxy():
        return await through_outage(rig, scale, outage())


async def postgres_restart(rig: Rig, scale: float) -> str:
    async def outage() -> AsyncIterator[None]:
        await asyncio.to_thread(server.stop, "immediate")
        yield
        await asyncio.to_thread(server.start)

    with private_postgres() as server:
        rig.store_url = server.url
        with rig.proxy():
            return await through_outage(rig, scale, outage())


async def missing_models(rig: Rig, scale: float) -> str:
    nowhere = str(rig.data_dir / "no-models")
    with rig.proxy("--models-dir", nowhere, ready="/healthz", HF_HUB_OFFLINE="1", HF_HUB_CACHE=nowhere):
        rig.traffic.features = 5
        outcomes = await rig.traffic.run(int(3_000 * scale))
    await rig.check()
    assert outcomes.keys() == {"exact", "miss"}, outcomes
    return str(dict(outcomes))


async def overload(rig: Rig, scale: float) -> str:
    rig.traffic.features = 100_000
    with rig.proxy() as server:
        outcomes = await rig.traffic.run(int(20_000 * scale), 256)
        _, peak, _ = resources(server)
    await rig.check()
    assert outcomes["shed"] and not outcomes["broken"] + outcomes["error"], outcomes
    return f"256 clients: {dict(outcomes)}; peak {peak} MB"


async def bombs(rig: Rig, scale: float) -> str:
    async def endless() -> AsyncIterator[bytes]:
        for _ in range(200):
            yield bytes(2**20)

    zipped, deep = gzip.compress(bytes(2**28), 1), b'{"a":' + b"[" * 2**22 + b"]" * 2**22 + b"}"

    async def status_of(number: int) -> int:
        body, headers = [(zipped, {"content-encoding": "gzip"}), (deep, {}), (endless(), {})][number % 3]
        try:
            async with rig.traffic.session.post(rig.traffic.url + PATHS["chat"], data=body, headers=headers) as reply:
                return reply.status
        except aiohttp.ClientConnectionError:
            return 413  # Refused and hung up on while it was still sending.

    with rig.proxy("--exact-only") as server:
        started, count = monotonic(), max(int(60 * scale), 6)
        statuses = await asyncio.gather(*map(status_of, range(count)))
        seconds, (_, peak, _) = monotonic() - started, resources(server)
        assert set(statuses) <= {400, 413, 503} and peak < 700, (statuses, peak)
        assert await rig.traffic.send(rig.traffic.draw()) == "miss"
    return f"{count} huge, deep or explosive bodies at once, refused in {seconds:.1f} s; peak {peak} MB"
