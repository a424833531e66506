"""The paths that are not proxied, and who may call each."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from aiohttp import web

from truehit.cache.faults import log
from truehit.proxy.admin import entries, feedback, overview, pairs
from truehit.proxy.admin.access import Gate
from truehit.proxy.errors import Refusal
from truehit.proxy.handler import Proxy

Handler = Callable[[Proxy, web.Request], Awaitable[web.Response]]

_API: dict[str, Handler] = {
    "GET overview": overview.overview,
    "GET decisions": pairs.list_decisions,
    "GET entries": entries.list_entries,
    "POST mark": feedback.mark_as_operator,
    "POST purge": entries.purge,
    "POST judge": pairs.try_pair,
}
_ASSETS = Path(__file__).with_name("assets")
_ASSET_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
}


def add_routes(app: web.Application, proxy: Proxy) -> None:
    """Call it before the route that proxies everything else."""
    gate = Gate(proxy.settings)

    def add(method: str, path: str, check: Callable[[web.Request], None] | None, handler: Handler) -> None:
        async def answer(request: web.Request) -> web.Response:
            try:
                if check:
                    check(request)
                response = await handler(proxy, request)
            except Refusal as refusal:
                response = refusal.response(request)
            response.headers.update(_HEADERS)
            return response

        app.router.add_routes([web.route(method, path, answer)])

    add("GET", "/", gate.check_site, _asset)
    add("GET", "/truehit/assets/{name}", gate.check_site, _asset)
    add("GET", "/metrics", gate.check_scraper, _metrics)
    add("POST", "/truehit/feedback", None, _needing_the_store(feedback.mark_as_caller))
    for route, handler in _API.items():
        method, name = route.split()
        add(method, f"/truehit/api/{name}", gate.check_operator, _needing_the_store(handler))
    # Passed on, a mistyped call would take the admin token to the provider.
    for path in ("/", "/metrics", "/truehit", "/truehit/{rest:.*}"):
        add("*", path, None, _unknown)


def _needing_the_store(handler: Handler) -> Handler:
    async def answer(proxy: Proxy, request: web.Request) -> web.Response:
        try:
            if proxy.engine.store_is_readable:
                if request.method == "GET":
                    await _flush(proxy)
                # A client that leaves must not stop a mark or a purge halfway.
                return await asyncio.shield(handler(proxy, request))
        except Refusal:
            raise
        except Exception as error:
            log.warning("%s failed: %s", request.path, f"{type(error).__name__}: {error}".splitlines()[0])
        raise Refusal(503, "store-error", "the store or a model is failing; the proxy's log has the cause")

    return answer


async def _flush(proxy: Proxy) -> None:
    """So that the figures include the request just before. The regular flush reports any failure."""
    with suppress(Exception):
        await asyncio.shield(proxy.engine.flush())


async def _metrics(proxy: Proxy, _: web.Request) -> web.Response:
    metrics = await asyncio.to_thread(import_module, "truehit.proxy.admin.metrics")  # Its library is slow to import.
    await _flush(proxy)
    return await metrics.scrape(proxy.engine)


async def _asset(proxy: Proxy, request: web.Request) -> web.Response:
    name = request.match_info.get("name", "index.html")
    for path in _ASSETS.iterdir():
        if path.name == name and path.suffix in _ASSET_TYPES:
            return web.Response(body=path.read_bytes(), content_type=_ASSET_TYPES[path.suffix], charset="utf-8")
    return await _unknown(proxy, request)


async def _unknown(_: Proxy, request: web.Request) -> web.Response:
    known = ", ".join(route.replace(" ", " /truehit/api/") for route in _API)
    raise Refusal(404, "no-such-path", f"truehit's own calls are POST /truehit/feedback, GET /metrics, {known}")
