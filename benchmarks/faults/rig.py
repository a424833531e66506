"""A proxy process between the hostile provider and the checking traffic."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

import aiohttp
from aiohttp import web

from benchmarks.faults.provider import HostileProvider, answer_to
from benchmarks.faults.traffic import TENANTS, Traffic
from benchmarks.servers import Server, running
from truehit.cache.settings import CacheSettings
from truehit.cache.stores import Store, store_for
from truehit.proxy.server import listen, url_of


@dataclass
class Rig:
    provider: HostileProvider
    provider_url: str
    traffic: Traffic
    data_dir: Path
    store_url: str | None = None
    pid: int = 0

    @contextmanager
    def proxy(self, *options: object, ready: str = "/readyz", **environment: str) -> Iterator[Server]:
        """It ends with SIGKILL."""
        command = [sys.executable, "-m", "truehit", "serve", "--upstream", self.provider_url, *self.where, *options]
        with running(command, ready, **environment) as server:
            self.traffic.url, self.pid = server.url, server.pid
            yield server

    @property
    def where(self) -> list[str]:
        return ["--data-dir", str(self.data_dir), *(["--store", self.store_url] if self.store_url else [])]

    def store(self) -> Store:
        return store_for(CacheSettings.parse({"data_dir": self.data_dir, "store": self.store_url}))

    async def check(self) -> int:
        """Fail on any wrong reply so far, and on any wrong or partial answer in the store. Returns its entries."""
        assert not self.traffic.faults, self.traffic.faults[:5]
        async with self.store() as store:
            if not self.store_url:
                assert await store.database.scan("PRAGMA integrity_check") == [("ok",)]
            rows = await store.database.scan("SELECT tenant, protocol, question, reply FROM entries")
        keys_of_tenant: dict[bytes, set[str]] = {}
        for tenant, protocol, question, reply in rows:
            keys = {key for key in TENANTS if answer_to(key, protocol, question.decode()).encode() in reply}
            assert keys_of_tenant.setdefault(tenant, keys) == keys != set(), reply
        return len(rows)


@asynccontextmanager
async def rig_up(data_dir: Path, seed: int, store_url: str | None = None) -> AsyncIterator[Rig]:
    # The provider's own writes fail all the time here, as its clients go away.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)
    provider, listener = HostileProvider(seed), listen("127.0.0.1", 0)
    runner = web.ServerRunner(web.Server(provider.handle, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=2048).start()
    try:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            yield Rig(provider, url_of(listener), Traffic(session, Random(seed)), data_dir, store_url)
    finally:
        await runner.cleanup()


async def eventually(condition: Callable[[], Awaitable[object]], seconds: float = 60) -> None:
    async with asyncio.timeout(seconds):
        while not await condition():
            await asyncio.sleep(0.1)


def resources(server: Server) -> tuple[int, int, int]:
    """Megabytes now and at the peak, and open file descriptors."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{server.pid}/status").read_text().splitlines())
    now, peak = (int(status[name].split()[0]) // 1024 for name in ("VmRSS", "VmHWM"))
    return now, peak, len(list(Path(f"/proc/{server.pid}/fd").iterdir()))
