"""The default schedule: one ring pass, then only the matches that could change the winner.

Each candidate's quality is fitted, with the slot bias, by Bayesian linear regression on the rewards so far. The next
match is the one that lowers the expected loss from choosing the leader by most for what it costs, and a prefix that the
provider has already cached costs nothing. The constants were tuned on simulated tasks other than those reported.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from truehit.verifier.tournament import Match, Rewards, Schedule, ring

SUM_WEIGHT = 0.3  # A call may be generous to both sides, so a pair's sum says less than its difference.
PAIR_CORRELATION = 0.5  # Part of the error returns whenever the same two meet.
QUALITY_PRECISION, BIAS_PRECISION, LEVEL_PRECISION = 0.15, 0.5, 1e-4  # Priors, relative to one match.
PRIOR_NOISE, PRIOR_MATCHES = 0.2, 2
MIN_VALUE = 0.003
CONTENDERS = 8
PLAYOFF_ROUNDS = 3


def adaptive_schedule(sizes: Sequence[int], repeats: int, seed: int) -> Schedule:
    """At most `repeats` matches per candidate. `sizes` are the candidates' lengths."""
    count = len(sizes)
    costs = np.array(sizes) / max(np.mean(sizes), 1)
    budget = count * repeats
    round_size = -(-(budget - count) // PLAYOFF_ROUNDS)
    rewards: dict[Match, tuple[float, float]] = {}
    matches = [Match(a, b) for a, b in ring(count, seed)]
    while matches:
        rewards.update((yield matches))
        quality, covariance, noise = _fit(count, rewards)
        limit = min(round_size, budget - len(rewards))
        matches = _plan(list(rewards), limit, quality, covariance, noise, costs)
    # On the tournament's scale: the win against an average candidate. Rounding keeps exact ties tied.
    return (1 / (1 + np.exp(quality.mean() - quality))).round(9).tolist()


def _design(count: int, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """How each pair's difference, and then each pair's sum, follows from the qualities, slot bias and mean level."""
    rows = np.zeros((2, len(pairs), count + 2))
    each, (a, b) = np.arange(len(pairs)), np.array(pairs).T
    rows[0, each, a], rows[0, each, b], rows[0, :, count] = 1, -1, 1
    rows[1, each, a] = rows[1, each, b] = rows[1, :, count + 1] = SUM_WEIGHT**0.5
    return rows


def _worth(meetings: np.ndarray) -> np.ndarray:
    """How many independent matches this many meetings of one pair amount to."""
    return meetings / (1 + PAIR_CORRELATION * (meetings - 1))


def _fit(count: int, rewards: Rewards) -> tuple[np.ndarray, np.ndarray, float]:
    """The qualities, their covariance in units of the noise, and the noise variance of one match."""
    played = Counter((match.a, match.b) for match in rewards)
    meetings = np.array([played[a, b] + played[b, a] for a, b, _ in rewards])
    weights = np.tile(_worth(meetings) / meetings, 2)
    design = _design(count, [(a, b) for a, b, _ in rewards]).reshape(-1, count + 2)
    first, second = np.array(list(rewards.values())).T
    level = (first + second).mean()
    observed = np.concatenate([first - second, (first + second - level) * SUM_WEIGHT**0.5])
    prior = np.diag([QUALITY_PRECISION] * count + [BIAS_PRECISION, LEVEL_PRECISION])
    covariance = np.linalg.inv((design.T * weights) @ design + prior)
    fitted = covariance @ (design.T @ (weights * observed))
    misfit = weights @ (observed - design @ fitted) ** 2
    noise = (misfit + PRIOR_MATCHES * PRIOR_NOISE**2) / (len(observed) - count - 1 + PRIOR_MATCHES)
    return fitted[:count], covariance, noise


def _plan(
    matches: list[Match], limit: int, quality: np.ndarray, covariance: np.ndarray, noise: float, costs: np.ndarray
) -> list[Match]:
    contenders = np.argsort(-quality.round(9), kind="stable")[:CONTENDERS].tolist()
    leader, rivals = contenders[0], contenders[1:]
    pairs = list(permutations(contenders, 2))
    design = _design(len(quality), pairs)
    played = Counter((match.a, match.b) for match in matches)
    planned: list[Match] = []
    while len(planned) < limit:
        leads = covariance[leader] - covariance[rivals]
        spread = np.sqrt(noise * (leads[:, leader] - leads[range(len(rivals)), rivals]))
        # How fast the expected loss to each rival falls with the variance of the lead over it.
        doubt = np.exp(-0.5 * ((quality[leader] - quality[rivals]) / spread) ** 2) * noise / spread
        meetings = np.array([played[a, b] + played[b, a] for a, b in pairs])
        error = 1 / (_worth(meetings + 1) - _worth(meetings))
        gain = ((design @ leads.T) ** 2 @ doubt / (error + (design @ covariance * design).sum(axis=2))).sum(axis=0)
        # After the ring, each candidate is cached in slot A, so a new pair pays for slot B alone.
        value = gain / np.array([1 if played[pair] else 1 + costs[pair[1]] for pair in pairs])
        best = int(value.round(9).argmax())
        if value[best] < MIN_VALUE:
            break
        planned.append(Match(*pairs[best], played[pairs[best]]))
        played[pairs[best]] += 1
        for row in design[:, best]:
            shift = covariance @ row
            covariance = covariance - np.outer(shift, shift) / (error[best] + row @ shift)
    return planned
