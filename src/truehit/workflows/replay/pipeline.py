"""Run recorded requests through the proxy's own compactor, cache and breakpoints, on a store that is thrown away."""

import heapq
import tempfile
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from time import time

import msgspec
from msgspec.structs import replace

from truehit.cache.engine import Engine
from truehit.cache.lookup import Lookup, model_of
from truehit.cache.models import ModelLoader, load_from_settings
from truehit.cache.records import Purge
from truehit.cache.request import Caller, Request
from truehit.cache.settings import Duration, Size
from truehit.compact import Compactor
from truehit.errors import TruehitError
from truehit.proxy.prompts import Prompt
from truehit.proxy.settings import Settings
from truehit.proxy.warming import Warming
from truehit.usage import Usage, cost_of
from truehit.usage.estimate import usage_of
from truehit.workflows.replay.billing import Bill, ProviderCache, billed
from truehit.workflows.replay.traffic import Exchange

_STAGES = ("compaction", "exact", "semantic", "prefix_cache")
_LISTED_HITS = 20
_PATIENCE = Duration.parse("1h")
_MEMORY = Size.parse("16MB")
_FLUSH_EVERY = 128
_EXPIRY_STEPS = 100


class SemanticHit(msgspec.Struct, order=True):
    probability: float
    place: str
    q_new: str
    q_cached: str
    cosine: float
    cached_answer: str | None
    recorded_answer: str | None
    """What the provider said to `q_new`. Both answers are None when the file has no replies."""


class Report(msgspec.Struct):
    without_truehit: Bill = msgspec.field(default_factory=Bill)
    saved: dict[str, Bill] = msgspec.field(default_factory=lambda: {stage: Bill() for stage in _STAGES})
    with_truehit: Bill = msgspec.field(default_factory=Bill)
    cost_with_no_prefix_cache: float = 0.0
    """Of the traffic without truehit."""
    reasons: Counter[str] = msgspec.field(default_factory=Counter)
    """Why requests went upstream."""
    estimated_requests: int = 0
    simulated_cache_requests: int = 0
    unanswered_requests: int = 0
    untimed_requests: int = 0
    unpriced_models: set[str] = set()
    bad_rows: int = 0
    least_sure_hits: list[SemanticHit] = []


class Replay:
    def __init__(self, settings: Settings, engine: Engine, on_hit: Callable[[SemanticHit], None]) -> None:
        self.report = Report()
        self._settings, self._engine, self._on_hit = settings, engine, on_hit
        self._compactor = None if settings.compact == "off" else Compactor(settings.compact, memory=2 * int(_MEMORY))
        self._warming = Warming(0) if settings.warm_prefixes else None
        # The provider's cache as each stage would leave it, so that a hit lost to a stage is charged to that stage.
        self._plain, self._compacted, self._proxied = ProviderCache(), ProviderCache(), ProviderCache()
        self._clock: deque[tuple[float, float]] = deque()
        self._priced: set[str] = set()

    async def send(self, exchange: Exchange) -> None:
        protocol, report = exchange.protocol, self.report
        model, recorded = model_of(exchange.request), usage_of(exchange.request, exchange.reply)
        prompt = smaller = Prompt(protocol, exchange.request)
        body = self._compactor.compact(protocol, exchange.request)[0] if self._compactor else exchange.request
        if body is not exchange.request:
            smaller = Prompt(protocol, body)
        lookup = await self._look_up(exchange, Request(protocol, body, Caller()))

        bills: dict[Usage, Bill] = {}

        def bill(usage: Usage) -> Bill:
            return bills.get(usage) or bills.setdefault(usage, Bill.of(usage, model, self._settings.prices))

        size = len(smaller.data) / len(prompt.data) if prompt.data else 1
        as_recorded = self._plain.send(prompt, exchange.time)
        shares = self._compacted.send(smaller, exchange.time) if self._compactor else as_recorded
        plain = bill(billed(recorded, 1, as_recorded, as_recorded))
        compacted = bill(billed(recorded, size, shares, as_recorded))
        report.without_truehit.add(plain)
        report.cost_with_no_prefix_cache += bill(Usage(plain.input_tokens, 0, 0, plain.output_tokens)).cost
        report.saved["compaction"].add(plain, less=compacted)
        if lookup.hit:
            report.saved[lookup.outcome].add(compacted)
        else:
            marked = self._warming.prepare(protocol, body) if self._warming else body
            shares = self._proxied.send(smaller if marked is body else Prompt(protocol, marked), exchange.time)
            sent = bill(billed(recorded, size, shares, as_recorded))
            report.saved["prefix_cache"].add(compacted, less=sent)
            report.with_truehit.add(sent)
            report.reasons[lookup.reason] += 1
        self._note_what_was_assumed(exchange, recorded, model)
        if report.without_truehit.requests % _FLUSH_EVERY == 0:
            await self._engine.flush()

    async def _look_up(self, exchange: Exchange, request: Request) -> Lookup:
        engine = self._engine
        if exchange.time is not None:
            await self._expire(exchange.time)
        lookup = await engine.lookup(request, coalesce=False)
        if lookup.hit:
            engine.served(lookup)
            self._list(exchange, lookup)
        else:
            engine.settle(lookup, exchange.reply)
            if engine.semantic and lookup.reading.question:
                await engine.semantic.models.embedded(lookup.reading.question, _PATIENCE)
        return lookup

    async def _expire(self, now: float) -> None:
        """The cache runs on the real clock, so entries that are too old by the log's clock are purged."""
        lifetime, clock = self._settings.lifetime, self._clock
        expired = False
        while clock and now - clock[0][0] >= lifetime:
            expired = bool(clock.popleft())
        if expired:
            await self._engine.purge(Purge(before=clock[0][1] if clock else time()))
        if not clock or now - clock[-1][0] >= lifetime / _EXPIRY_STEPS:
            clock.append((now, time()))

    def _list(self, exchange: Exchange, lookup: Lookup) -> None:
        if not (lookup.hit and (decision := lookup.hit.decision)):
            return
        recorded = exchange.protocol.text_if_readable(exchange.reply) if exchange.answered else None
        served = decision.cached_answer if exchange.answered else None
        hit = SemanticHit(
            decision.probability, exchange.place, decision.q_new, decision.q_cached, decision.cosine, served, recorded
        )
        self._on_hit(hit)
        listed = self.report.least_sure_hits
        if all((other.q_new, other.q_cached) != (hit.q_new, hit.q_cached) for other in listed):
            listed[:] = heapq.nsmallest(_LISTED_HITS, [*listed, hit], key=lambda each: each.probability)

    def _note_what_was_assumed(self, exchange: Exchange, recorded: Usage, model: str) -> None:
        report = self.report
        report.estimated_requests += recorded.estimated
        report.simulated_cache_requests += recorded.cached_input_tokens is None
        report.unanswered_requests += not exchange.answered
        report.untimed_requests += exchange.time is None
        if model not in self._priced and model not in report.unpriced_models:
            known = cost_of(Usage(1), model, self._settings.prices) is not None
            (self._priced if known else report.unpriced_models).add(model)


@asynccontextmanager
async def replaying(
    settings: Settings, on_hit: Callable[[SemanticHit], None], *, model_loader: ModelLoader = load_from_settings
) -> AsyncIterator[Replay]:
    """Of the proxy's settings, those that reach a store or a provider are set aside."""
    with tempfile.TemporaryDirectory(prefix="truehit-replay-") as folder:
        apart = replace(
            settings,
            data_dir=Path(folder),
            store=None,
            memory_size=_MEMORY,
            semantic_deadline=_PATIENCE,
            ttl=Duration.parse("365d"),
            retention=Duration.parse("365d"),
            embedder_url=None,
            embedder_model=None,
            llm_judge=None,
            shadow=False,
            audit_rate=0.0,
            max_wrong_rate=None,
        )
        async with Engine(apart, model_loader=model_loader) as engine:
            await engine.models_tried.wait()
            if not engine.ready:
                raise TruehitError("The models could not be loaded. Pass --exact-only to replay without them")
            yield Replay(settings, engine, on_hit)
