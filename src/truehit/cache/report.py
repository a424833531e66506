"""The bill and the savings, read from the ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict, astuple, replace

from truehit.cache.budget import wilson_interval
from truehit.cache.ledger import PERIOD_SECONDS, bucket_seconds
from truehit.cache.records import Account, Tally
from truehit.cache.stores import Store
from truehit.usage import Price, Usage, cost_of

REPORT_FORMAT = 1
REQUEST_OUTCOMES = ("exact", "semantic", "miss", "bypass")
SPENT = ("miss", "bypass", "put")
SAVED = ("exact", "semantic", "compaction")
OVERHEAD = ("judge", "audit", "embedding")
WOULD_SAVE = ("shadow-exact", "shadow-semantic")
STAGES = SPENT + SAVED + OVERHEAD + WOULD_SAVE
NOT_STORED = "not-stored"

Line = tuple[Account, Tally]


class Amount(msgspec.Struct):
    """A count that no provider reported is None, and so is a cost of which no part has a price."""

    requests: int
    input_tokens: int | None
    cached_input_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cost: float | None
    """US dollars, without the unpriced requests."""
    unpriced_requests: int
    estimated_requests: int

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


class Net(msgspec.Struct):
    tokens: int
    cost: float | None


class Balance(msgspec.Struct):
    spent: Amount
    saved: Amount
    overhead: Amount
    """What the LLM judge, the audit and a remote embedder cost."""
    net_saved: Net


class WrongServes(msgspec.Struct):
    """From the random sample alone."""

    judged: int
    wrong: int
    waiting: int
    rate: float | None
    interval: tuple[float, float] | None
    """95%, Wilson."""
    judged_by: dict[str, int]


class Report(Balance):
    format: int
    requests: dict[str, int]
    hit_rate: float | None
    stages: dict[str, Amount]
    models: dict[str, Balance]
    unpriced_models: list[str]
    reasons: dict[str, dict[str, int]]
    prefix_cache_hit_rate: float | None
    latency_seconds: dict[str, dict[str, float]]
    audit: WrongServes
    shadow_audit: WrongServes
    marked_wrong: int
    """Hits that callers or the operator picked out. They are no random sample, so they give no rate."""
    entries: int
    stored_bytes: int


class Point(msgspec.Struct):
    """One step of a timeline. Each mapping is by outcome, and costs leave out what has no price."""

    start: int
    requests: Counter[str]
    tokens: Counter[str]
    cost: dict[str, float]


async def ledger_lines(store: Store, prices: Mapping[str, Price], since: float = 0, step: int = 0) -> list[Line]:
    """The ledger from `since`, summed over all time, or over periods of `step` seconds of which `since` starts one."""
    start = _period_of(since)
    period = f"(period - {start}) / {int(step)} * {int(step)} + {start}" if step else "0 * period"
    labels = ", ".join(Account.__struct_fields__[1:])
    sums = ", ".join(f"CAST(SUM({name}) AS BIGINT)" for name in Tally.__struct_fields__[:-1])
    rows = await store.database.scan(
        f"SELECT {period}, {labels}, {sums}, SUM(cost) FROM ledger WHERE period >= ? GROUP BY 1, {labels}", start
    )
    split = len(Account.__struct_fields__)
    return [_with_late_price(Account(*row[:split]), Tally(*row[split:]), prices) for row in rows]


def _period_of(moment: float) -> int:
    return int(moment // PERIOD_SECONDS * PERIOD_SECONDS)


def _with_late_price(account: Account, tally: Tally, prices: Mapping[str, Price]) -> Line:
    """A price that the operator adds also covers the requests that had none at the time."""
    if account.priced or account.model not in prices:
        return account, tally
    usage = Usage(tally.input_tokens, tally.cached_input_tokens, tally.cache_write_tokens, tally.output_tokens)
    cost = cost_of(usage, account.model, prices)
    return replace(account, priced=True), replace(tally, cost=cost)


def _sum(tallies: list[Tally]) -> Tally:
    """Column by column, which is many times quicker than adding tally to tally."""
    known = ([count for count in column if count is not None] for column in zip(*map(astuple, tallies), strict=True))
    sums: list[Any] = [sum(counts) if counts else None for counts in known]
    return Tally(*sums)


def amount_of(lines: Iterable[Line], outcomes: tuple[str, ...]) -> Amount:
    chosen = [(account, tally) for account, tally in lines if account.outcome in outcomes]
    total = _sum([tally for _, tally in chosen])
    unpriced = sum(tally.requests for account, tally in chosen if not account.priced)
    return Amount(
        requests=total.requests,
        input_tokens=total.input_tokens if chosen else 0,
        cached_input_tokens=total.cached_input_tokens if chosen else 0,
        cache_write_tokens=total.cache_write_tokens if chosen else 0,
        output_tokens=total.output_tokens if chosen else 0,
        reasoning_tokens=total.reasoning_tokens if chosen else 0,
        cost=None if unpriced and not total.cost else total.cost,
        unpriced_requests=unpriced,
        estimated_requests=sum(tally.requests for account, tally in chosen if account.estimated),
    )


def balance_of(lines: list[Line]) -> Balance:
    spent, saved, overhead = (amount_of(lines, outcomes) for outcomes in (SPENT, SAVED, OVERHEAD))
    net_cost = None if saved.cost is None or overhead.cost is None else saved.cost - overhead.cost
    return Balance(spent, saved, overhead, Net(saved.tokens - overhead.tokens, net_cost))


def timeline_of(lines: Iterable[Line], starts: Iterable[int]) -> list[Point]:
    points = {start: Point(start, Counter(), Counter(), defaultdict(float)) for start in starts}
    for account, tally in lines:
        if point := points.get(account.period):
            point.requests[account.outcome] += tally.requests
            point.tokens[account.outcome] += (tally.input_tokens or 0) + (tally.output_tokens or 0)
            point.cost[account.outcome] += tally.cost
    return list(points.values())


async def build_report(store: Store, prices: Mapping[str, Price], since: float = 0) -> Report:
    return await report_of(await ledger_lines(store, prices, since), store, since)


async def report_of(lines: list[Line], store: Store, since: float) -> Report:
    by_model: dict[str, list[Line]] = defaultdict(list)
    reasons: dict[str, Counter[str]] = {outcome: Counter() for outcome in (*REQUEST_OUTCOMES, NOT_STORED)}
    for account, tally in lines:
        if account.model:
            by_model[account.model].append((account, tally))
        if account.outcome in reasons:
            reasons[account.outcome][account.reason] += tally.requests
    requests = {outcome: reasons[outcome].total() for outcome in REQUEST_OUTCOMES}
    total = sum(requests.values())
    sent = _sum([tally for account, tally in lines if account.outcome in SPENT])
    scan = store.database.scan
    ((entries, size),) = await scan("SELECT COUNT(*), COALESCE(SUM(size), 0) FROM entries")
    ((marked_wrong,),) = await scan(
        "SELECT COUNT(*) FROM decisions WHERE label IS NOT NULL AND NOT label "
        "AND kind || '' = 'served' AND created >= ?",
        since,
    )
    return Report(
        **asdict(balance_of(lines)),
        format=REPORT_FORMAT,
        requests={**requests, "total": total},
        hit_rate=_share(requests["exact"] + requests["semantic"], total),
        stages={stage: amount_of(lines, (stage,)) for stage in STAGES},
        models={model: balance_of(by_model[model]) for model in sorted(by_model)},
        unpriced_models=sorted({account.model for account, _ in lines if not account.priced}),
        reasons={outcome: dict(counts.most_common()) for outcome, counts in reasons.items()},
        prefix_cache_hit_rate=_share(sent.cached_input_tokens or 0, sent.input_with_known_cache),
        latency_seconds={
            outcome: _percentiles(buckets) for outcome, buckets in (await latency_buckets(store, since)).items()
        },
        audit=await _wrong_serves(store, since, shadow=False),
        shadow_audit=await _wrong_serves(store, since, shadow=True),
        marked_wrong=marked_wrong,
        entries=entries,
        stored_bytes=int(size),
    )


async def latency_buckets(store: Store, since: float = 0) -> dict[str, list[tuple[float, int]]]:
    """For each outcome, the number of requests that took about so many seconds, fastest first."""
    rows = await store.database.scan(
        "SELECT outcome, bucket, SUM(requests) FROM latency WHERE period >= ? GROUP BY 1, 2 ORDER BY 1, 2",
        _period_of(since),
    )
    buckets = defaultdict(list)
    for outcome, bucket, requests in rows:
        buckets[outcome].append((bucket_seconds(bucket), int(requests)))
    return buckets


def _percentiles(buckets: list[tuple[float, int]]) -> dict[str, float]:
    total, below = sum(requests for _, requests in buckets), 0
    found: dict[str, float] = {}
    for seconds, requests in buckets:
        below += requests
        for percent in (50, 95, 99):
            if below * 100 >= percent * total:
                found.setdefault(f"p{percent}", seconds)
    return found


async def _wrong_serves(store: Store, since: float, *, shadow: bool) -> WrongServes:
    rows = await store.database.scan(
        "SELECT label, labelled_by, COUNT(*) FROM decisions WHERE kind = 'sample' AND created >= ? AND shadow = ? "
        "GROUP BY 1, 2",
        since,
        shadow,
    )
    judged_by: Counter[Any] = Counter()
    for label, by, count in rows:
        judged_by[None if label is None else by] += count
    waiting = judged_by.pop(None, 0)
    judged, wrong = judged_by.total(), sum(count for label, _, count in rows if label is not None and not label)
    interval = wilson_interval(wrong, judged) if judged else None
    return WrongServes(judged, wrong, waiting, _share(wrong, judged), interval, dict(judged_by))


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
