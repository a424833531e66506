import os
import socket
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace

import aiohttp
import pytest
import time_machine
from aiohttp import web
from hypothesis import settings

from tests.support.provider import Provider
from tests.support.proxy import Running
from truehit.proxy.app import serving
from truehit.proxy.server import listen, url_of
from truehit.proxy.settings import Settings

pytest_plugins = ["tests.support.stores"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

PAID_HOSTS = ("openai.com", "anthropic.com", "deepseek.com", "googleapis.com", "fireworks.ai", "primeintellect.ai")


@pytest.fixture(autouse=True)
def no_paid_provider(monkeypatch, tmp_path):
    """No test can reach a paid provider, or read the user's own options, keys and cache."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert not str(host).endswith(PAID_HOSTS), f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in list(os.environ):
        if (
            name.startswith(("TRUEHIT_", "OPENAI_", "ANTHROPIC_", "DEEPSEEK_", "VERTEX_", "VERIFIER_", "FIREWORKS_"))
            and "MODELS" not in name
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user-data"))


@pytest.fixture(scope="session")
def models():
    """The real embedder and judge, loaded once."""
    from truehit.judge.cascade import Judge
    from truehit.judge.embedder import LocalEmbedder

    return LocalEmbedder.load(), Judge.load()


@pytest.fixture
async def provider():
    fake, listener = Provider(), listen("127.0.0.1", 0)
    server = web.Server(fake.handle, handler_cancellation=True, auto_decompress=False)
    server.request_factory = lambda *parts: web.BaseRequest(*parts, server._loop, client_max_size=2**27)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    fake.url = url_of(listener)
    yield fake
    await runner.cleanup()


@pytest.fixture
async def start(provider, models, store_options, tmp_path):
    """`await start(**options)` runs a proxy before the provider. All of a test's proxies share one store."""
    async with AsyncExitStack() as everything:
        session = await everything.enter_async_context(aiohttp.ClientSession())

        async def start_proxy(*, model_loader=lambda *_: models, wait=True, **options):
            # The deadline is long, so that a busy machine cannot turn a hit into a miss.
            defaults = {"upstream": provider.url, "data_dir": tmp_path / "data", "semantic_deadline": "30s"}
            chosen = Settings.parse({**defaults, "drain_timeout": "1s", **store_options, **options})
            listener, own = listen("127.0.0.1", 0), await everything.enter_async_context(AsyncExitStack())
            url = url_of(listener)
            proxy = await own.enter_async_context(serving(chosen, listener, model_loader=model_loader))
            if wait:
                await proxy.engine.models_tried.wait()
            running = Running(url, proxy, session)
            running.stop = own.aclose
            return running

        yield start_proxy


@pytest.fixture
async def proxy(start):
    return await start()


@pytest.fixture(params=["chat", "responses", "messages"])
def protocol(request):
    return request.param


@pytest.fixture
def clock():
    """The wall clock, which `advance(seconds)` moves on."""
    with time_machine.travel(time.time()) as traveller:
        yield SimpleNamespace(advance=traveller.shift)
