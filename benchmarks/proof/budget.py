"""A simulation of --max-wrong-rate on drifting traffic: does the bound hold, and what does it cost in hits?

python -m benchmarks.proof.budget [--bound 0.01] [--audit-rate 0.05] [--runs 20]

Only the traffic and the auditor are simulated; the threshold comes from truehit.cache.budget, as it does when serving.
"""

import argparse
from collections import deque
from collections.abc import Callable

import numpy as np

from truehit.cache import budget

BASE = 0.9
HITS = 300_000
"""Pairs that the judge approves at its calibrated threshold, in each run."""
HITS_A_SECOND = 500
"""The proxy reads the audit once a second."""

Drift = Callable[[np.ndarray], np.ndarray]
# The share of approved pairs that is wrong as a run goes from 0 to 1, and whether the judge is less sure of those.
SCENARIOS: dict[str, tuple[Drift, bool]] = {
    "Steady, 0.2% wrong": (lambda t: np.full_like(t, 0.002), True),
    "Steady, 0.5% wrong": (lambda t: np.full_like(t, 0.005), True),
    "Slow drift from 0.2% to 6%": (lambda t: 0.002 + 0.058 * t, True),
    "Jump from 0.2% to 8%": (lambda t: np.where(t < 1 / 3, 0.002, 0.08), True),
    "Jump to 8% and back": (lambda t: np.where(abs(t - 0.45) < 0.15, 0.08, 0.002), True),
    "Jump to 8%, judge as sure of wrong pairs": (lambda t: np.where(t < 1 / 3, 0.002, 0.08), False),
    "5% wrong from the start": (lambda t: np.full_like(t, 0.05), True),
}


def traffic(rng: np.random.Generator, drift: Drift, less_sure: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's probability, and whether it is right."""
    right = rng.random(HITS) >= drift(np.linspace(0, 1, HITS))
    sure, unsure = rng.beta(4, 1, HITS), rng.beta(1, 2, HITS)
    return BASE + (0.999999 - BASE) * np.where(right | (not less_sure), sure, unsure), right


def served_with_budget(probability: np.ndarray, right: np.ndarray, audited: np.ndarray, bound: float) -> np.ndarray:
    """Hits that are held back are sampled too, as in the proxy."""
    samples: deque[tuple[float, bool]] = deque(maxlen=budget.window_for(bound))
    served, threshold = np.zeros(HITS, bool), BASE
    for start in range(0, HITS, HITS_A_SECOND):
        now = slice(start, start + HITS_A_SECOND)
        served[now] = probability[now] >= threshold
        samples.extendleft(zip(probability[now][audited[now]].tolist(), right[now][audited[now]].tolist(), strict=True))
        threshold = budget.threshold_within(bound, list(samples), BASE)
    return served


def right_hits_with_hindsight(probability: np.ndarray, right: np.ndarray, bound: float) -> int:
    """With every label known beforehand, and the best threshold for each tenth of the run."""
    total = 0
    for part in np.split(np.arange(HITS), 10):
        good = np.cumsum(right[part][np.argsort(-probability[part])])
        total += good[good >= (1 - bound) * np.arange(1, len(part) + 1)].max(initial=0)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bound", type=float, default=0.01)
    parser.add_argument("--audit-rate", type=float, default=0.05)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    print("| Traffic | Wrong, no budget | Wrong | Worst run | Worst tenth | Right hits kept | With hindsight |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, scenario in SCENARIOS.items():
        runs = []
        for seed in range(options.seed, options.seed + options.runs):
            rng = np.random.default_rng(seed)
            probability, right = traffic(rng, *scenario)
            served = served_with_budget(probability, right, rng.random(HITS) < options.audit_rate, options.bound)
            kept = np.array([(served & right).sum(), right_hits_with_hindsight(probability, right, options.bound)])
            tenths = [1 - part.mean() for part in np.array_split(right[served], 10)]
            runs.append([1 - right.mean(), 1 - right[served].mean(), max(tenths), *kept / right.sum()])
        unchecked, wrong, tenth, kept, hindsight = np.array(runs).T
        print(
            f"| {name} | {unchecked.mean():.2%} | {wrong.mean():.2%} | {wrong.max():.2%} "
            f"| {tenth.max():.2%} | {kept.mean():.0%} | {hindsight.mean():.0%} |"
        )


if __name__ == "__main__":
    main()
