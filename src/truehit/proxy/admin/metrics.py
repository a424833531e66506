"""Prometheus metrics. They are read from the store, so any worker gives the totals of all."""

from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from aiohttp import web
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from truehit.cache.engine import Engine
from truehit.cache.report import REQUEST_OUTCOMES, STAGES, Line, Report, latency_buckets, ledger_lines, report_of
from truehit.cache.stores.history import models_by_first_use

MAX_MODEL_LABELS = 30
"""Callers name the model, so later ones share one label. Going by first use keeps every counter rising."""
_OTHER_MODELS = "(other)"
_TOKEN_KINDS = ("input", "cached_input", "cache_write", "output", "reasoning")
# The ledger's own buckets meet at these, so the counts are exact.
_LATENCY_BOUNDS = [2**power / 1e6 for power in range(8, 28)]
Series = dict[tuple[str, ...], float]


async def scrape(engine: Engine) -> web.Response:
    families = list(_worker(engine))
    if engine.store_is_readable:
        store = engine.store
        lines = await ledger_lines(store, engine.settings.prices)
        families += _ledger(lines, set(await models_by_first_use(store, MAX_MODEL_LABELS)))
        families += _totals(await report_of(lines, store, 0))
        families.append(_latency(await latency_buckets(store)))
    registry: Any = SimpleNamespace(collect=lambda: families)
    return web.Response(body=generate_latest(registry), headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})


def _family(kind: Any, name: str, meaning: str, series: Series, *labels: str) -> Metric:
    family = kind(f"truehit_{name}", meaning, labels=labels)
    for values, value in sorted(series.items()):
        family.add_metric(values, value)
    return family


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return _family(GaugeMetricFamily, name, meaning, {(): value})


def _worker(engine: Engine) -> Iterator[Metric]:
    yield _gauge("store_readable", "1 if the worker that answered can read the store.", engine.store_is_readable)
    yield _gauge("faults", "Parts of the worker that answered that are failing.", len(engine.faults.active))
    if engine.semantic:
        yield _gauge("threshold", "The probability that a semantic hit needs.", engine.semantic.threshold)
    if bound := engine.settings.max_wrong_rate:
        yield _gauge("max_wrong_rate", "The budget for wrong serves.", bound)


def _ledger(lines: list[Line], named_models: set[str]) -> Iterator[Metric]:
    requests: Series = defaultdict(int)
    tokens: Series = defaultdict(int)
    cost: Series = defaultdict(float)
    unpriced: Series = defaultdict(int)
    for account, tally in lines:
        if account.outcome in REQUEST_OUTCOMES:
            requests[account.outcome, account.reason] += tally.requests
        if account.outcome in STAGES:
            labels = account.outcome, account.model if account.model in named_models else _OTHER_MODELS
            for kind in _TOKEN_KINDS:
                if (count := getattr(tally, f"{kind}_tokens")) is not None:
                    tokens[*labels, kind] += count
            if account.priced:
                cost[labels] += tally.cost
            else:
                unpriced[labels] += tally.requests
    counter = CounterMetricFamily
    yield _family(counter, "requests", "Requests, by what the cache did and why.", requests, "outcome", "reason")
    yield _family(counter, "tokens", "Tokens spent or saved.", tokens, "stage", "model", "kind")
    yield _family(counter, "cost_dollars", "US dollars spent or saved, at list prices.", cost, "stage", "model")
    yield _family(counter, "unpriced_requests", "Requests left out of the cost.", unpriced, "stage", "model")


def _totals(report: Report) -> Iterator[Metric]:
    samples: Series = {}
    rates: Series = {}
    for mode, audit in (("live", report.audit), ("shadow", report.shadow_audit)):
        counts = {"right": audit.judged - audit.wrong, "wrong": audit.wrong, "waiting": audit.waiting}
        samples |= {(mode, verdict): count for verdict, count in counts.items()}
        if audit.rate is not None and audit.interval:
            rates |= {(mode, "rate"): audit.rate, (mode, "low"): audit.interval[0], (mode, "high"): audit.interval[1]}
    gauge = GaugeMetricFamily
    yield _family(gauge, "audit_samples", "Random samples within the retention limit.", samples, "mode", "verdict")
    yield _family(gauge, "wrong_serve_ratio", "The audited rate, and its 95% interval.", rates, "mode", "estimate")
    yield _gauge("marked_wrong", "Semantic hits that people marked wrong.", report.marked_wrong)
    yield _gauge("entries", "Cached answers.", report.entries)
    yield _gauge("stored_bytes", "The size of the cached answers.", report.stored_bytes)


def _latency(by_outcome: dict[str, list[tuple[float, int]]]) -> Metric:
    family = HistogramMetricFamily("truehit_request_seconds", "Time to a reply's end.", labels=["outcome"])
    for outcome, counts in by_outcome.items():
        buckets = [(str(bound), sum(n for seconds, n in counts if seconds <= bound)) for bound in _LATENCY_BOUNDS]
        everything = ("+Inf", sum(n for _, n in counts))
        family.add_metric([outcome], [*buckets, everything], sum(seconds * n for seconds, n in counts))
    return family
