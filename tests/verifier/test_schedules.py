import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truehit.verifier.adaptive import adaptive_schedule
from truehit.verifier.tournament import pivot_tournament, ring


def play(schedule, grade):
    played, matches = [], next(schedule)
    while True:
        played += matches
        try:
            matches = schedule.send({match: grade(match) for match in matches})
        except StopIteration as end:
            return end.value, played


def exact(quality, bias=0.0):
    return lambda match: (quality[match.a] + bias, quality[match.b])


def test_the_ring_gives_each_candidate_each_slot_once():
    pairs = ring(7, seed=3)
    assert sorted(a for a, _ in pairs) == sorted(b for _, b in pairs) == list(range(7))
    assert pairs == ring(7, seed=3) != ring(7, seed=4)


def test_the_tournament_counts_the_ring_pass():
    scores, _ = play(pivot_tournament(3, repeats=2, pivots=1, seed=0), exact([0.0, 1.0, 0.5], bias=0.3))
    win = 1 / (1 + math.exp(-0.5))
    # The middle candidate met each of the others on the ring, and then the pivot again.
    assert scores[2] == pytest.approx((win + 2 * (1 - win)) / 3)


def test_the_tournament_scores_no_prompt_twice():
    _, played = play(pivot_tournament(5, repeats=4, pivots=9, seed=0), exact([0.1, 0.2, 0.3, 0.4, 0.5]))
    assert len(played) == len(set(played)) == 10 * 4


def test_a_clear_winner_needs_only_the_ring():
    scores, played = play(adaptive_schedule([100] * 5, 4, seed=0), exact([0.1, 0.1, 0.9, 0.1, 0.1]))
    assert scores.index(max(scores)) == 2
    assert len(played) == 5


def test_play_offs_go_to_the_close_leaders():
    scores, played = play(adaptive_schedule([100] * 6, 4, seed=0), exact([0.1, 0.88, 0.1, 0.9, 0.1, 0.1], bias=0.1))
    assert scores.index(max(scores)) == 3
    assert played[6:]
    assert all({1, 3} & {match.a, match.b} for match in played[6:])


def test_a_long_candidate_is_kept_in_its_cached_slot():
    _, played = play(adaptive_schedule([10_000, 10, 10, 10, 10], 2, seed=0), exact([0.9, 0.9, 0.9, 0.1, 0.1]))
    assert len({match.a for match in played if match.b == 0}) == 1
    assert any(match.a == 0 for match in played[5:])


@given(st.integers(2, 20), st.integers(1, 4), st.integers(0, 99))
def test_the_adaptive_schedule_keeps_to_its_budget(count, repeats, seed):
    rng = random.Random(seed)
    sizes = [rng.randrange(1000) for _ in range(count)]
    scores, played = play(adaptive_schedule(sizes, repeats, seed), lambda _: (rng.random(), rng.random()))
    assert count <= len(played) == len(set(played)) <= count * repeats
    assert all(0 <= score <= 1 for score in scores)
