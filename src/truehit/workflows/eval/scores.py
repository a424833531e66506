"""Sums up one judge's rollouts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from math import comb, fsum, sqrt

import msgspec
from semantic_cache import NOT_EQUIVALENT, metrics_of, reward_of
from semantic_cache.reward import METRICS, PASS_THRESHOLD, RewardName, is_wrong_serve

from truehit.usage import Price, Usage, cost_of
from truehit.workflows.eval.rollouts import Rollout


class Estimate(msgspec.Struct, frozen=True):
    mean: float | None
    """None if nothing was scored."""
    standard_error: float | None
    """None with fewer than two independent records."""


class Scores(msgspec.Struct, frozen=True):
    scored: int
    failed_calls: int
    reward: Estimate
    share_of_perfect: float | None
    """The reward over the perfect judge's on the same rollouts."""
    metrics: dict[str, Estimate]
    wrong_serves: int
    missed_hits: int
    unparseable: int
    cut_off: int
    pass_at_k: dict[int, Estimate]
    pass_all_at_k: dict[int, Estimate]


class JudgeReport(Scores, frozen=True):
    cases: dict[str, Scores]
    errors: dict[str, int]
    tokens: Usage | None
    """None for a judge that calls no model."""
    cost: float | None
    """US dollars; None if a price or a count is unknown."""


def report_on(
    rollouts: list[Rollout], reward: RewardName, repeats: int, model: str, price: Price | None
) -> JudgeReport:
    by_case = defaultdict(list)
    for rollout in rollouts:
        by_case[rollout.record.case].append(rollout)
    usages = [rollout.usage for rollout in rollouts if rollout.usage is not None]
    prices = {model: price} if price else None
    costs = [None if usage.input_tokens is None else cost_of(usage, model, prices) for usage in usages]
    return JudgeReport(
        **msgspec.structs.asdict(_scores(rollouts, reward, repeats)),
        cases={case: _scores(members, reward, repeats) for case, members in by_case.items()},
        errors=dict(Counter(rollout.error for rollout in rollouts if rollout.error)),
        tokens=sum(usages, Usage()) if usages else None,
        cost=None if None in costs else fsum(cost or 0 for cost in costs),
    )


def estimate(values: Iterable[tuple[str, float]]) -> Estimate:
    """The mean of (record id, value) pairs, with a clustered standard error.

    A record's rollouts are not independent, and neither are records made from one source, whose ids agree up to a "#".
    """
    clusters = defaultdict(list)
    for record_id, value in values:
        clusters[record_id.partition("#")[0] or record_id].append(value)
    if not clusters:
        return Estimate(None, None)
    count = sum(map(len, clusters.values()))
    mean = fsum(map(fsum, clusters.values())) / count
    if len(clusters) < 2:
        return Estimate(mean, None)
    squares = fsum((fsum(cluster) - mean * len(cluster)) ** 2 for cluster in clusters.values())
    return Estimate(mean, sqrt(squares * len(clusters) / (len(clusters) - 1)) / count)


def _scores(rollouts: list[Rollout], reward: RewardName, repeats: int) -> Scores:
    scored = [rollout for rollout in rollouts if rollout.error is None]
    rewards = [(one.record.id, reward_of(one.record, one.verdict, reward)) for one in scored]
    metrics = [(one.record.id, metrics_of(one.record, one.verdict)) for one in scored]
    ceiling = fsum(reward_of(one.record, one.record.answer, reward) for one in scored)
    tries = Counter(name for name, _ in rewards)
    passes = Counter(name for name, value in rewards if value >= PASS_THRESHOLD)
    sizes = sorted({2**power for power in range(repeats.bit_length())} | {repeats})

    def chance(k: int, of_draw: Callable[[int, int, int], float]) -> Estimate:
        """Over the records with k scored rollouts or more."""
        return estimate((name, of_draw(total, passes[name], k)) for name, total in tries.items() if total >= k)

    return Scores(
        scored=len(scored),
        failed_calls=len(rollouts) - len(scored),
        reward=estimate(rewards),
        share_of_perfect=fsum(value for _, value in rewards) / ceiling if scored else None,
        metrics={metric: estimate((name, values[metric]) for name, values in metrics) for metric in METRICS},
        wrong_serves=sum(is_wrong_serve(one.record, one.verdict) for one in scored),
        missed_hits=sum(one.record.label and one.verdict == NOT_EQUIVALENT for one in scored),
        unparseable=sum(one.verdict is None for one in scored),
        cut_off=sum(one.cut_off for one in scored),
        pass_at_k={k: chance(k, _any_of_k_passes) for k in sizes},
        pass_all_at_k={k: chance(k, _all_of_k_pass) for k in sizes},
    )


def _any_of_k_passes(total: int, passed: int, k: int) -> float:
    return 1 - _all_of_k_pass(total, total - passed, k)


def _all_of_k_pass(total: int, passed: int, k: int) -> float:
    return comb(passed, k) / comb(total, k)
