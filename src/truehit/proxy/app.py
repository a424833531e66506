"""The web application, and its life from first request to drained."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from truehit.cache.engine import Engine
from truehit.cache.faults import log
from truehit.cache.models import ModelLoader, load_from_settings
from truehit.cache.runtime import MODELS
from truehit.proxy.admin import add_routes
from truehit.proxy.handler import Proxy
from truehit.proxy.logs import RequestLog
from truehit.proxy.settings import Settings
from truehit.wire import PROTOCOLS

_BACKLOG = 2048


def build_app(proxy: Proxy) -> web.Application:
    engine = proxy.engine

    async def healthz(_: web.Request) -> web.Response:
        return web.json_response({"status": "alive"})

    async def readyz(_: web.Request) -> web.Response:
        status = "ready" if engine.ready else "models-unavailable" if MODELS in engine.faults.active else "loading"
        return web.json_response(
            {"status": status, "faults": list(engine.faults.active)}, status=200 if engine.ready else 503
        )

    app = web.Application()
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/readyz", readyz)
    add_routes(app, proxy)
    for protocol in PROTOCOLS.values():
        app.router.add_post(protocol.path, proxy.handle)
    app.router.add_route("*", "/{path:.*}", proxy.handle)
    return app


@asynccontextmanager
async def serving(
    settings: Settings, listener: socket.socket, *, model_loader: ModelLoader = load_from_settings
) -> AsyncIterator[Proxy]:
    """Serve on a bound socket. Leaving drains the open requests, then writes what is still in memory."""
    async with Engine(settings, model_loader=model_loader) as engine:
        proxy = Proxy(settings, engine)
        runner = web.AppRunner(
            build_app(proxy),
            access_log=log.getChild("requests") if settings.log_requests else None,
            access_log_class=RequestLog,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=settings.drain_timeout,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener, backlog=_BACKLOG).start()
            yield proxy
        finally:
            await runner.cleanup()
            await engine.auditor.aclose()
            await proxy.forwarder.upstream.aclose()
