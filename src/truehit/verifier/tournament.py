"""What a schedule is, and the pivot tournament of LLM-as-a-Verifier (Kwok et al., arXiv 2607.05391).

A schedule does no I/O. It is a generator that yields the matches it wants, is sent their rewards, and returns a score
for each candidate.
"""

import math
import random
from collections.abc import Generator, Mapping
from itertools import combinations
from statistics import fmean
from typing import NamedTuple


class Match(NamedTuple):
    """Two candidates in slots A and B, scored once on every criterion."""

    a: int
    b: int
    repeat: int = 0
    """How many earlier matches had the same two in the same slots."""


Rewards = Mapping[Match, tuple[float, float]]
Schedule = Generator[list[Match], Rewards, list[float]]


def ring(count: int, seed: int) -> list[tuple[int, int]]:
    """Neighbouring pairs of a random ring, in which each candidate takes each slot once."""
    order = random.Random(seed).sample(range(count), count)
    return list(zip(order, order[1:] + order[:1], strict=True))


def alternating(a: int, b: int, repeats: int) -> list[Match]:
    return [Match(b, a, turn // 2) if turn % 2 else Match(a, b, turn // 2) for turn in range(repeats)]


def mean_rewards(a: int, b: int, repeats: int, rewards: Rewards) -> tuple[float, float]:
    """The rewards of `a` and `b` over their alternating matches, whichever slot each had."""
    pairs = [rewards[match][:: 1 if match.a == a else -1] for match in alternating(a, b, repeats)]
    return fmean(pair[0] for pair in pairs), fmean(pair[1] for pair in pairs)


def pivot_tournament(count: int, repeats: int, pivots: int, seed: int) -> Schedule:
    rewards: dict[Match, tuple[float, float]] = {}
    wins: list[list[float]] = [[] for _ in range(count)]

    def play(pairs: list[tuple[int, int]]) -> Generator[list[Match], Rewards, None]:
        matches = dict.fromkeys(match for a, b in pairs for match in alternating(a, b, repeats))
        rewards.update((yield [match for match in matches if match not in rewards]))
        for a, b in pairs:
            reward_a, reward_b = mean_rewards(a, b, repeats, rewards)
            win = 1 / (1 + math.exp(reward_b - reward_a))
            wins[a].append(win)
            wins[b].append(1 - win)

    yield from play(ring(count, seed))
    ranking = sorted(range(count), key=lambda candidate: -fmean(wins[candidate]))
    leaders, others = ranking[:pivots], ranking[pivots:]
    yield from play([(other, leader) for other in others for leader in leaders] + list(combinations(leaders, 2)))
    return [fmean(won) for won in wins]
