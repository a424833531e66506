"""How sure the audit is of the wrong-serve rate, and the threshold that keeps the rate within a budget. No I/O."""

import math
from collections.abc import Sequence

_TWO_SIDED_95 = 1.96
_ONE_SIDED_95 = 1.645
_MAX_WINDOW = 50_000


def wilson_interval(wrong: int, judged: int, z: float = _TWO_SIDED_95) -> tuple[float, float]:
    """Wilson's score interval, which stays honest at rates near zero."""
    centre = wrong + z * z / 2
    margin = z * math.sqrt(wrong * (judged - wrong) / judged + z * z / 4)
    return max((centre - margin) / (judged + z * z), 0.0), min((centre + margin) / (judged + z * z), 1.0)


def window_for(max_wrong_rate: float) -> int:
    """How many of the latest samples count: enough to expect ten wrong ones at the bound, and no staler."""
    return min(math.ceil(10 / max_wrong_rate), _MAX_WINDOW)


def threshold_within(max_wrong_rate: float, samples: Sequence[tuple[float, bool]], base: float) -> float:
    """The lowest threshold that the (probability, was right) samples show to be within the budget.

    With no wrong sample, nothing is at risk and `base` stands. Where no threshold can be shown safe, it is 1, which
    serves plain rewordings alone.
    """
    ranked = sorted((sample for sample in samples if sample[0] >= base), reverse=True)
    if all(right for _, right in ranked):
        return base
    threshold, wrong = 1.0, 0
    for judged, (probability, right) in enumerate(ranked, 1):
        wrong += not right
        is_last = judged == len(ranked)
        ends_a_tie = is_last or ranked[judged][0] < probability
        if ends_a_tie and wilson_interval(wrong, judged, _ONE_SIDED_95)[1] <= max_wrong_rate:
            threshold = base if is_last else probability
    return threshold
