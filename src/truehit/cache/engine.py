"""The cache's request path, shared by the proxy and the Python API: look up, and settle what had to be asked."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import perf_counter, time

import msgspec

from truehit.cache import policy
from truehit.cache.keys import keys_of, tenant_of
from truehit.cache.ledger import NO_USAGE
from truehit.cache.lookup import Flight, Hit, Lookup
from truehit.cache.records import Decision, Entry
from truehit.cache.report import NOT_STORED
from truehit.cache.request import Caller, Request
from truehit.cache.runtime import PASSING_THROUGH, STORE_READS, Runtime
from truehit.usage import Usage
from truehit.usage.estimate import usage_of
from truehit.wire import Json
from truehit.wire.protocol import MISSHAPEN

MAX_FOLLOWER_WAIT_SECONDS = 120
"""After this, a request stops waiting for its twin and goes upstream itself."""


class Engine(Runtime):
    async def lookup(self, request: Request, *, coalesce: bool = True) -> Lookup:
        lookup = Lookup(request, request.protocol.read(request.body))
        bypass = policy.bypass_reason(request, lookup.reading, cache_sampled=self.settings.cache_sampled)
        if bypass or not self.store_is_readable:
            lookup.reason = bypass or "store-error"
            return lookup
        lookup.keys = keys_of(request, lookup.reading, self.shelf.secret, self.settings.share)
        refresh = request.caller.no_cache or request.caller.max_age == 0
        # Whatever is in memory has passed the check on its words before.
        if refresh or not self._find_in_memory(lookup):
            if fresh := policy.fresh_answer_reason(lookup.reading):
                lookup.keys, lookup.reason = None, fresh
            elif refresh:
                lookup.reason = "no-cache"
            else:
                await self._find(lookup, coalesce=coalesce and not self.settings.shadow)
        if self.settings.shadow and (hit := lookup.hit):
            lookup.hit, lookup.unserved, lookup.reason = None, hit, f"shadow-{hit.tier}"
            lookup.shadowed = True
        return lookup

    def account_of(self, caller: Caller) -> bytes:
        """Names the caller's account at the provider, which is what a provider's prefix cache is shared within."""
        return tenant_of(caller, {}, self.shelf.secret, "key")

    def _find_in_memory(self, lookup: Lookup) -> bool:
        assert lookup.keys
        key, shelf = lookup.keys.exact, self.shelf
        if self._take(lookup, shelf.entry_in_memory(key)):
            return True
        approval = shelf.approval_in_memory(key)
        return approval is not None and self._take(lookup, shelf.entry_in_memory(approval.entry_key), approval)

    async def _find(self, lookup: Lookup, *, coalesce: bool) -> None:
        assert lookup.keys
        if (flight := self.flights.get(lookup.keys.exact)) and not flight.deserted:
            await _follow(flight)
            if self._find_in_memory(lookup):
                lookup.reason = "coalesced"
                return
        elif coalesce:
            lookup.flight = self.flights[lookup.keys.exact] = Flight()
        try:
            await self._find_in_store(lookup)
        except Exception as error:
            self.faults.report(STORE_READS, error, PASSING_THROUGH)
            self._land(lookup)
            lookup.keys, lookup.reason = None, "store-error"
        except BaseException:
            self._land(lookup)
            raise
        if lookup.hit:
            self._land(lookup)

    async def _find_in_store(self, lookup: Lookup) -> None:
        assert lookup.keys
        if self._take(lookup, await self.shelf.entry(lookup.keys.exact)):
            return
        if lookup.request.caller.exact_only or not self.settings.semantic:
            lookup.reason = "exact-only"
        elif reason := policy.exact_only_reason(lookup.reading):
            lookup.reason = reason
        elif not self.semantic:
            lookup.reason = "models-not-ready"
        else:
            approval = await self.shelf.approval(lookup.keys.exact)
            if not (approval and self._take(lookup, await self.shelf.entry(approval.entry_key), approval)):
                await self.semantic.search(lookup, lookup.reading.question or "")

    def _take(self, lookup: Lookup, entry: Entry | None, approval: Decision | None = None) -> bool:
        caller = lookup.request.caller
        if not entry or time() - entry.created > caller.max_age:
            return False
        if approval:
            if caller.exact_only or approval.entry_id != entry.id or approval.shadow != self.settings.shadow:
                return False
            if not (self.semantic and self.semantic.accepts(approval, lookup)):
                return False
            lookup.probability = approval.probability
        lookup.hit, lookup.reason = Hit(entry, approval), "remembered" if approval else "identical"
        return True

    def served(self, lookup: Lookup, ask_again: Callable[[], Awaitable[Json]] | None = None) -> None:
        """Count a hit. `ask_again` gets the provider's reply to the same request, should the audit want it."""
        hit = lookup.hit
        assert hit
        self.ledger.record(hit.entry.model, hit.tier, lookup.reason, hit.entry.usage, perf_counter() - lookup.started)
        if hit.decision and ask_again and self.settings.audit_rate:

            async def fresh_answer() -> str:
                reply = await ask_again()
                self.ledger.record(lookup.model, "audit", "provider", usage_of(lookup.request.body, reply))
                return lookup.request.protocol.text_if_readable(reply)

            self.auditor.consider(hit.decision, hit.entry, fresh_answer)

    def settle(self, lookup: Lookup, reply: Json | None, *, complete: bool = True) -> Usage:
        """Count a miss or a bypass, and store its reply if that is safe. `reply` is None where nothing was billed."""
        usage = NO_USAGE if reply is None else usage_of(lookup.request.body, reply, complete=complete)
        model = "" if reply is None else lookup.model
        self.ledger.record(model, lookup.outcome, lookup.reason, usage, perf_counter() - lookup.started)
        shadowed = lookup.unserved if lookup.shadowed else None
        if shadowed:
            self.ledger.record(shadowed.entry.model, f"shadow-{shadowed.tier}", "", shadowed.entry.usage)
        if reply is not None and complete:
            if (held := lookup.unserved) and held.decision and self.shelf.still_holds(held.entry):
                self.auditor.compare(held.decision, held.entry, lookup.request.protocol.text_if_readable(reply))
            # Had the shadowed hit been served, there would be no new reply to store.
            if lookup.keys and not shadowed and (flaw := self._store(lookup, reply, usage)):
                self.ledger.record(model, NOT_STORED, flaw, NO_USAGE)
        elif reply is not None and lookup.keys:
            self.ledger.record(model, NOT_STORED, "cut-short", NO_USAGE)
        self._land(lookup)
        return usage

    def put(self, lookup: Lookup, reply: Json) -> bool:
        """Store a reply that was got without the cache. Its tokens count as spent, but it is no request."""
        usage = usage_of(lookup.request.body, reply)
        self.ledger.record(lookup.model, "put", "", usage)
        return bool(lookup.keys) and not self._store(lookup, reply, usage)

    def _store(self, lookup: Lookup, reply: Json, usage: Usage) -> str | None:
        keys, protocol = lookup.keys, lookup.request.protocol
        assert keys
        try:
            if flaw := protocol.flaw(reply):
                return flaw
            if not isinstance(reply.get("usage"), dict):
                reply = {**reply, "usage": protocol.usage_field(usage)}
            protocol.stream(reply, {})  # What cannot be replayed in both forms is not stored.
            exact_only = protocol.calls_tools(reply) or policy.exact_only_reason(lookup.reading)
        except MISSHAPEN:
            return "misshapen"
        entry = Entry(
            key=keys.exact,
            id=os.urandom(16).hex(),
            partition=keys.partition,
            tenant=keys.tenant,
            namespace=lookup.request.caller.namespace,
            model=lookup.model,
            protocol=protocol.name,
            created=time(),
            usage=usage,
            question=None if exact_only else lookup.reading.question,
            reply=msgspec.json.encode(reply),
        )
        if entry.size > min(policy.MAX_ENTRY_BYTES, self.settings.max_size):
            return "too-large"
        self.shelf.add_entry(entry)
        if entry.question and self.semantic:
            self.semantic.index(entry.key, entry.partition, entry.question)
        return None

    def _land(self, lookup: Lookup) -> None:
        if lookup.flight and lookup.keys:
            if self.flights.get(lookup.keys.exact) is lookup.flight:
                del self.flights[lookup.keys.exact]
            lookup.flight.landed.set()
            lookup.flight = None


async def _follow(flight: Flight) -> None:
    flight.followers += 1
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(flight.landed.wait(), MAX_FOLLOWER_WAIT_SECONDS)
    finally:
        flight.followers -= 1
        flight.end_if_unwanted()
