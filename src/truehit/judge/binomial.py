"""Exact (Clopper-Pearson) confidence limits for a rate."""

import math

import numpy as np


def _at_most(events: int, trials: int, rate: float) -> float:
    counts = np.arange(events + 1)
    log_ways = np.concatenate([[0], np.cumsum(np.log((trials - counts[:-1]) / counts[1:]))])
    return float(np.exp(log_ways + counts * math.log(rate) + (trials - counts) * math.log1p(-rate)).sum())


def upper_limit(events: int, trials: int, confidence: float) -> float:
    """The true rate is at most this, with the given confidence."""
    if events == trials:
        return 1.0
    low, high = events / trials, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _at_most(events, trials, middle) > 1 - confidence else (low, middle)
    return high


def interval(events: int, trials: int) -> tuple[float, float]:
    """The two-sided 95% interval."""
    return 1 - upper_limit(trials - events, trials, 0.975), upper_limit(events, trials, 0.975)


def trials_needed(rate: float, confidence: float) -> int:
    """The fewest trials that can show a rate to be at most `rate`, if none of them fails."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-rate))
