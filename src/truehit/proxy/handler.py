"""A request's way through the proxy: check it, look it up, and answer from the cache or from the upstream."""

import asyncio
import hmac
from functools import partial
from time import perf_counter

import msgspec
from aiohttp import web

from truehit.cache.engine import Engine
from truehit.cache.ledger import NO_USAGE
from truehit.cache.lookup import Lookup
from truehit.cache.request import Caller, Request, read_caller
from truehit.errors import InputError
from truehit.proxy.body import BodyReader, too_deep
from truehit.proxy.errors import Refusal
from truehit.proxy.forwarding import Forwarder, cache_headers
from truehit.proxy.routing import Router, cached_protocol
from truehit.proxy.settings import Settings
from truehit.proxy.upstream import Call

_COMPACT_IN_A_THREAD_BYTES = 2**18


class Proxy:
    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.settings, self.engine = settings, engine
        self.forwarder = Forwarder(settings, engine)
        self._router = Router(settings.upstream)
        self._ignored_headers = frozenset(name.lower() for name in settings.ignore_headers)
        self._client_keys = [key.encode() for key in settings.client_keys]
        self._bodies = BodyReader(int(settings.max_body_size))
        self._compactor = None
        if settings.compact != "off":
            from truehit.compact import Compactor

            self._compactor = Compactor(settings.compact)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        started = perf_counter()
        try:
            return await self._answer(request, started)
        except Refusal as refusal:
            self.engine.ledger.record("", "bypass", refusal.reason, NO_USAGE, perf_counter() - started)
            return refusal.response(request)

    def caller_of(self, request: web.Request) -> Caller:
        try:
            caller = read_caller(request.headers.items(), self._ignored_headers)
        except InputError as error:
            raise Refusal(400, "bad-header", str(error)) from None
        if self._client_keys and not (caller.credentials and all(map(self._is_client_key, caller.credentials))):
            raise Refusal(401, "bad-client-key", "send one of this proxy's client keys as the API key")
        return caller

    def _is_client_key(self, credential: str) -> bool:
        return any(hmac.compare_digest(credential.encode(), key) for key in self._client_keys)

    async def _answer(self, request: web.Request, started: float) -> web.StreamResponse:
        headers = request.headers
        caller = self.caller_of(request)
        if headers.get("upgrade", "").lower() == "websocket":
            raise Refusal(426, "websocket", "WebSockets are not proxied; use HTTP")  # Codex falls back on this status.
        root, url = self._router.target(request.rel_url, headers, caller.credentials)
        call = Call(request.method, root, url, headers, await self._bodies.read(request))
        protocol = cached_protocol(request.method, request.rel_url)
        if not protocol:
            return await self.forwarder.pass_through(request, call, None, "other-path", started)
        body = await self._bodies.parse(call.body, headers.get("content-encoding", ""))
        if body is None:
            return await self.forwarder.pass_through(request, call, protocol, "unreadable", started)
        try:
            if self._compactor:
                compact = partial(self._compactor.compact, protocol, body)
                is_long = len(call.body) > _COMPACT_IN_A_THREAD_BYTES
                compacted, call.bytes_compacted = await asyncio.to_thread(compact) if is_long else compact()
                if compacted is not body:
                    call.rewrite(body := compacted)
            lookup = await self.engine.lookup(Request(protocol, body, caller, url))
        except RecursionError:
            raise too_deep() from None
        lookup.started = started
        if lookup.hit:
            return self._replay(lookup, call)
        return await self.forwarder.forward(request, call, lookup)

    def _replay(self, lookup: Lookup, call: Call) -> web.Response:
        assert lookup.hit
        request, answer = lookup.request, lookup.answer()
        headers = cache_headers(lookup)
        headers["x-truehit-id"] = lookup.hit.id
        headers["age"] = str(int(lookup.hit.age))
        # A browser sends a key only after a preflight, which the upstream has answered.
        if request.caller.credentials and (origin := call.headers.get("origin", "")) and origin.isascii():
            headers |= {"access-control-allow-origin": origin, "access-control-expose-headers": "*", "vary": "origin"}
        if request.body.get("stream"):
            headers["content-type"] = "text/event-stream; charset=utf-8"
            body = request.protocol.stream(answer, request.body)
        else:
            headers["content-type"] = "application/json"
            body = msgspec.json.encode(answer)
        self.engine.served(lookup, partial(self.forwarder.ask, call, request))
        return web.Response(body=body, headers=headers)
