"""How sure the audit is of the wrong-serve rate, and the threshold that keeps the rate within a budget. No I/O."""

import math
from bisect import bisect_left, bisect_right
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
    """How many of the latest samples count: enough to expect 20 wrong ones at the bound.

    Fewer would hold back hits for want of evidence, and more would be slow to notice a change.
    """
    return min(math.ceil(20 / max_wrong_rate), _MAX_WINDOW)


def threshold_within(max_wrong_rate: float, samples: Sequence[tuple[float, bool]], base: float) -> float:
    """The lowest threshold that the (probability, was right) samples show to be within the budget.

    With no wrong sample, nothing is at risk and `base` stands. Where no threshold can be shown safe, it is 1, which
    serves plain rewordings alone.
    """
    judged = sorted([probability for probability, _ in samples if probability >= base])
    wrong = sorted([probability for probability, right in samples if not right and probability >= base])

    def is_shown_safe(threshold: float) -> bool:
        wrong_served, served = (len(each) - bisect_left(each, threshold) for each in (wrong, judged))
        return wilson_interval(wrong_served, served, _ONE_SIDED_95)[1] <= max_wrong_rate

    if not wrong or is_shown_safe(base):
        return base
    # Between two wrong samples a higher threshold only loses evidence, so just above each is the place to look.
    just_above = (judged[place] for each in wrong if (place := bisect_right(judged, each)) < len(judged))
    return next(filter(is_shown_safe, just_above), 1.0)
