from dataclasses import replace
from statistics import fmean

import pytest
from semantic_cache import EQUIVALENT, NOT_EQUIVALENT, Record, load_records, metrics_of, reward_of

SAFE = Record(id="1", case="c", q_new="a", q_cached="b", cached_answer="c", cosine=0.95, label=True)
UNSAFE = replace(SAFE, label=False)


@pytest.mark.parametrize(("cosine", "reward"), [(0.9299, 0.5), (0.93, 1.0), (0.97, 1.0), (0.9701, 0.5)])
def test_the_band_includes_its_ends(cosine, reward):
    assert reward_of(replace(SAFE, cosine=cosine), EQUIVALENT) == reward
    assert reward_of(replace(UNSAFE, cosine=cosine), NOT_EQUIVALENT) == reward
    assert metrics_of(replace(SAFE, cosine=cosine), EQUIVALENT)["boundary_metric"] == (reward == 1)


@pytest.mark.parametrize(
    ("record", "verdict", "cost_weighted", "safety"),
    [(UNSAFE, EQUIVALENT, -20, 0), (SAFE, NOT_EQUIVALENT, -4, 1), (SAFE, None, -4, 1), (UNSAFE, None, -4, 1)],
)
def test_mistakes(record, verdict, cost_weighted, safety):
    assert reward_of(record, verdict) == 0
    assert reward_of(record, verdict, "cost_weighted") == cost_weighted
    assert metrics_of(record, verdict) == {
        "safety_metric": safety,
        "accuracy_metric": 0,
        "boundary_metric": 0,
        "cosine_metric": 0.95,
        "label_metric": record.label,
    }


def test_always_refusing_earns_nothing_when_cost_weighted():
    seed = load_records()
    assert fmean(reward_of(record, NOT_EQUIVALENT, "cost_weighted") for record in seed) == 0
    assert fmean(reward_of(record, record.answer, "cost_weighted") for record in seed) == 1
