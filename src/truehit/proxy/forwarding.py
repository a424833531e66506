"""Send what the cache cannot answer upstream, and settle its account exactly once."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from time import perf_counter
from typing import Any

from aiohttp import web

from truehit.cache.engine import Engine
from truehit.cache.ledger import NO_USAGE
from truehit.cache.lookup import Lookup, model_of
from truehit.cache.request import Request
from truehit.errors import TruehitError
from truehit.proxy.relay import Relay
from truehit.proxy.settings import Settings
from truehit.proxy.upstream import UPSTREAM_FAILURES, Call, Upstream, failure, reply_headers, tap_for
from truehit.usage import read_usage
from truehit.usage.estimate import usage_removed
from truehit.wire import Json, Protocol
from truehit.wire.tap import Tap


class Forwarder:
    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.upstream = Upstream(settings)
        self._settings, self._engine = settings, engine
        self._warming = None
        if settings.warm_prefixes:
            from truehit.proxy.warming import Warming

            self._warming = Warming(settings.warm_wait)

    async def forward(self, request: web.Request, call: Call, lookup: Lookup) -> web.StreamResponse:
        def settle(tap: Tap | None) -> None:
            usage = self._engine.settle(lookup, tap.reply if tap else None, complete=bool(tap and tap.complete))
            if tap and call.bytes_compacted:
                self._engine.ledger.record(lookup.model, "compaction", "", usage_removed(call.bytes_compacted, usage))

        relay = Relay(request, lookup.flight, self._settings.upstream_timeout)
        asked = lookup.request
        account = _Account(settle)
        exchange = self._exchange(relay, call, asked.protocol, asked, cache_headers(lookup), account)
        if not (flight := lookup.flight):
            return await exchange
        # When a client leaves, its handler is cancelled. The call goes on if others are waiting for its reply.
        task = asyncio.create_task(exchange)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.add_done_callback(lambda _: account.settle())
            flight.deserted = task
            flight.end_if_unwanted()
            raise

    async def pass_through(
        self, request: web.Request, call: Call, protocol: Protocol | None, reason: str, started: float
    ) -> web.StreamResponse:
        def settle(tap: Tap | None) -> None:
            # Fetching a stored reply shows its usage again, but costs nothing.
            reply = tap.reply if tap and call.method == "POST" else {}
            usage = read_usage(reply)
            model = model_of(reply) if usage else ""
            self._engine.ledger.record(model, "bypass", reason, usage or NO_USAGE, perf_counter() - started)

        relay = Relay(request, None, self._settings.upstream_timeout)
        headers = {"x-truehit-cache": "bypass", "x-truehit-reason": reason}
        return await self._exchange(relay, call, protocol, None, headers, _Account(settle))

    async def ask(self, call: Call, asked: Request) -> Json:
        """The upstream's whole reply, for the audit."""
        try:
            async with self.upstream.send(call) as source:
                tap = tap_for(source, asked.protocol, asked_for_stream=bool(asked.body.get("stream")))
                if not tap:
                    raise TruehitError(f"the upstream answered {source.status}")
                async for chunk in source.content.iter_any():
                    tap.feed(chunk)
        except UPSTREAM_FAILURES as error:
            raise failure(call, error) from None
        tap.end()
        if not tap.complete:
            raise TruehitError("the upstream's reply was cut short")
        return tap.reply

    async def _exchange(
        self,
        relay: Relay,
        call: Call,
        protocol: Protocol | None,
        asked: Request | None,
        headers: dict[str, str],
        account: "_Account",
    ) -> web.StreamResponse:
        try:
            async with self._turn(call, asked) as turn, self.upstream.send(call) as source:
                account.tap = tap_for(source, protocol, asked_for_stream=bool(asked and asked.body.get("stream")))
                merged = reply_headers(source)
                merged.update(headers)
                if asked and asked.caller.credentials:
                    # Cookies are part of the tenant, so a load balancer's rotating one would end all hits.
                    merged.popall("set-cookie", None)
                on_first_byte = turn.warmed if turn and source.status == 200 else None
                return await relay.run(source, merged, account.tap, account.settle, on_first_byte)
        except UPSTREAM_FAILURES as error:
            return failure(call, error).response(relay.request, headers["x-truehit-cache"])
        finally:
            account.settle()

    def _turn(self, call: Call, asked: Request | None) -> AbstractAsyncContextManager[Any]:
        if not (self._warming and asked):
            return nullcontext()
        body = self._warming.prepare(asked.protocol, asked.body)
        if body is not asked.body:
            call.rewrite(body)
        return self._warming.turn(asked.protocol, body, call.url, self._engine.account_of(asked.caller))


class _Account:
    """Settles once, at the first of several places that can know a reply is over."""

    def __init__(self, settle: Callable[[Tap | None], None]) -> None:
        self.tap: Tap | None = None
        self._settle: Callable[[Tap | None], None] | None = settle

    def settle(self) -> None:
        settle, self._settle = self._settle, None
        if settle:
            settle(self.tap)


def cache_headers(lookup: Lookup) -> dict[str, str]:
    headers = {"x-truehit-cache": lookup.outcome, "x-truehit-reason": lookup.reason}
    if lookup.probability is not None:
        headers["x-truehit-probability"] = f"{lookup.probability:.6f}"
    return headers
