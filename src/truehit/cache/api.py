"""The cache for Python programs."""

import asyncio
import atexit
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack

import msgspec

from truehit.cache.engine import Engine
from truehit.cache.keys import tenant_of
from truehit.cache.lookup import Lookup
from truehit.cache.records import Purge
from truehit.cache.report import Report, build_report
from truehit.cache.request import Caller, Request
from truehit.cache.settings import CacheSettings
from truehit.errors import InputError, TruehitError
from truehit.sync import background_loop, run_sync
from truehit.wire import CHAT, PROTOCOLS, RESPONSES, Json, Protocol

T = TypeVar("T")
Question = str | Mapping[str, Any]
"""A question, or the arguments of an SDK's `create` call."""


class Options(TypedDict, total=False):
    protocol: Literal["chat", "responses", "messages"]
    """By default "responses" for a request with `input`, and otherwise "chat"."""
    tenant: str
    namespace: str
    exact_only: bool
    threshold: float
    max_age: float
    no_cache: bool


class CachedAnswer(msgspec.Struct, frozen=True):
    text: str
    reply: Json
    """The whole reply, in its protocol's JSON form."""
    source: Literal["exact", "semantic", "miss", "bypass"]
    reason: str
    probability: float | None
    id: str | None
    """Names a hit to `Cache.mark`."""


class Cache:
    """The proxy's cache, without the proxy. Safe to share between threads and event loops.

        with truehit.Cache() as cache:
            answer = cache.get_or_call("How do I reset my password?", ask_my_model)

    It takes the cache options of `truehit serve`, such as `Cache(data_dir="cache", ttl="1h")`.
    """

    def __init__(self, data_dir: Any = None, *, wait_for_models: bool = True, **options: Any) -> None:
        given = {"data_dir": data_dir, **options}
        self._engine = Engine(CacheSettings.parse({name: value for name, value in given.items() if value is not None}))
        self._wait_for_models = wait_for_models
        self._closed = False
        run_sync(self._engine.__aenter__())
        _unclosed.add(self)

    def get(self, question: Question, **options: Unpack[Options]) -> CachedAnswer | None:
        return run_sync(self._get(_request(question, options)))

    async def aget(self, question: Question, **options: Unpack[Options]) -> CachedAnswer | None:
        return await _bridged(self._get(_request(question, options)))

    def put(self, question: Question, answer: Any, **options: Unpack[Options]) -> bool:
        """Store a text, a reply as a dict, or an SDK's reply object. False if it is not safe to store."""
        return run_sync(self._put(_request(question, {**options, "no_cache": True}), answer))

    async def aput(self, question: Question, answer: Any, **options: Unpack[Options]) -> bool:
        return await _bridged(self._put(_request(question, {**options, "no_cache": True}), answer))

    def get_or_call(self, question: Question, call: Callable[..., Any], **options: Unpack[Options]) -> CachedAnswer:
        """On a miss, call `call(text)` or `call(**request)` and store what it returns. Twins share one call."""
        lookup = run_sync(self._lookup(_request(question, options)))
        if lookup.hit:
            return _answer(lookup, lookup.answer())
        reply = None
        try:
            reply = _reply(_invoke(call, question), lookup.request.protocol)
        finally:
            run_sync(self._settle(lookup, reply))
        return _answer(lookup, reply)

    async def aget_or_call(
        self, question: Question, call: Callable[..., Awaitable[Any]], **options: Unpack[Options]
    ) -> CachedAnswer:
        looking = asyncio.run_coroutine_threadsafe(self._lookup(_request(question, options)), background_loop())
        reply = None
        try:
            lookup = await asyncio.shield(asyncio.wrap_future(looking))
            reply = lookup.answer() if lookup.hit else _reply(await _invoke(call, question), lookup.request.protocol)
            return _answer(lookup, reply if lookup.hit else _as_json(reply))  # The caller may edit its copy.
        finally:
            # Also when cancelled in mid-lookup, or its twins would wait for a call that is never made.
            looking.add_done_callback(lambda done: self._settle_soon(done, reply))

    def mark(self, hit_id: str, *, right: bool, tenant: str = "", **end_user: Any) -> bool:
        """Say whether a hit was right. A pair marked wrong is never served again. False if there is no such hit.

        If the request named its end user, give the same `user`, `safety_identifier` or `metadata`.
        """
        return run_sync(self._mark(hit_id, right, tenant, end_user))

    async def amark(self, hit_id: str, *, right: bool, tenant: str = "", **end_user: Any) -> bool:
        return await _bridged(self._mark(hit_id, right, tenant, end_user))

    def purge(
        self, *, namespace: str | None = None, model: str | None = None, older_than: Any = None, id: str | None = None
    ) -> int:
        """Remove the entries that match all that is given, or every entry. Returns their number."""
        return run_sync(self._open().purge(Purge.now(namespace, model, older_than, id)))

    def stats(self) -> Report:
        run_sync(self._open().flush())
        return run_sync(build_report(self._engine.store, self._engine.settings.prices))

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            _unclosed.discard(self)
            run_sync(self._engine.__aexit__())

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _open(self) -> Engine:
        if self._closed:
            raise TruehitError("this Cache is closed")
        return self._engine

    async def _lookup(self, request: Request, *, coalesce: bool = True) -> Lookup:
        engine = self._open()
        if self._wait_for_models:
            await engine.models_tried.wait()
        lookup = await engine.lookup(request, coalesce=coalesce)
        if lookup.hit:
            engine.served(lookup)
        return lookup

    async def _get(self, request: Request) -> CachedAnswer | None:
        lookup = await self._lookup(request, coalesce=False)
        if lookup.hit:
            return _answer(lookup, lookup.answer())
        self._engine.settle(lookup, None)
        return None

    async def _put(self, request: Request, answer: Any) -> bool:
        reply = _reply(answer, request.protocol)
        lookup = await self._lookup(request)
        stored = self._engine.put(lookup, reply)
        # A loop of puts waits for the embedder and the disk, so each is findable at once and none is shed.
        if stored and self._engine.semantic and lookup.reading.question:
            await self._engine.semantic.models.embedded(
                lookup.reading.question, self._engine.settings.semantic_deadline
            )
        await self._engine.shelf.save_if_crowded()
        return stored

    async def _settle(self, lookup: Lookup, reply: Json | None) -> None:
        self._engine.settle(lookup, reply)

    def _settle_soon(self, looked: Future[Lookup], reply: Json | None) -> None:
        if not looked.exception() and not (lookup := looked.result()).hit:
            asyncio.run_coroutine_threadsafe(self._settle(lookup, reply), background_loop())

    async def _mark(self, hit_id: str, right: bool, tenant: str, end_user: Json) -> bool:
        engine = self._open()
        owner = tenant_of(Caller(credentials=[tenant]), end_user, engine.shelf.secret, engine.settings.share)
        return await engine.mark(hit_id, right=right, tenant=owner)


_unclosed: set[Cache] = set()


def _write_unclosed() -> None:
    for cache in list(_unclosed):
        with suppress(Exception):  # Closing tries again, and logs the cause.
            run_sync(cache._engine.flush())


def _close_unclosed() -> None:
    for cache in list(_unclosed):
        with suppress(RuntimeError):  # The store's threads have already stopped.
            cache.close()


# Python stops every thread pool before it runs `atexit`, and this is its only earlier hook. The program's other threads
# may still be using a cache then, so closing waits.
threading._register_atexit(_write_unclosed)  # type: ignore[attr-defined]
atexit.register(_close_unclosed)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unclosed.clear)  # A child would wait for threads that it does not have.


async def _bridged(coroutine: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, background_loop()))


def _request(question: Question, options: Options) -> Request:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise InputError(f"unknown option {min(unknown)}; use {', '.join(Options.__annotations__)}")
    controls: dict[str, Any] = dict(options)
    body = {"messages": [{"role": "user", "content": question}]} if isinstance(question, str) else _as_json(question)
    name = controls.pop("protocol", RESPONSES.name if "input" in body else CHAT.name)
    if name not in PROTOCOLS:
        raise InputError(f"protocol must be one of {', '.join(PROTOCOLS)}")
    if body.get("stream"):
        raise InputError("Cache takes whole replies. For streams, use the proxy")
    return Request(PROTOCOLS[name], body, Caller(credentials=[controls.pop("tenant", "")], **controls))


def _invoke(call: Callable[..., T], question: Question) -> T:
    return call(question) if isinstance(question, str) else call(**question)


def _reply(answer: Any, protocol: Protocol) -> Json:
    if inspect.isawaitable(answer):
        raise InputError("the call is async: use aget_or_call")
    if not isinstance(answer, str):
        return _as_json(answer)
    if protocol is not CHAT:
        raise InputError(f"a plain text can only answer a chat request: give the whole {protocol.name} reply")
    choice = {"index": 0, "message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
    return {"object": "chat.completion", "choices": [choice]}


def _as_json(value: Any) -> Json:
    """A private copy, with the SDKs' objects as they are on the wire."""
    try:
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_dump_model), type=dict)
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"expected a text, a JSON object or an SDK's reply: {error}") from error


def _dump_model(value: Any) -> Any:
    if isinstance(value, type) or not hasattr(value, "model_dump"):
        raise TypeError(f"{type(value).__name__} is not JSON")
    return value.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _answer(lookup: Lookup, reply: Json) -> CachedAnswer:
    text = lookup.request.protocol.text_if_readable(reply)
    hit_id = lookup.hit.id if lookup.hit else None
    return CachedAnswer(text, reply, lookup.outcome, lookup.reason, lookup.probability, hit_id)
