import pytest
from hypothesis import given
from hypothesis import strategies as st

from truehit.cache.budget import threshold_within, wilson_interval


@pytest.mark.parametrize(
    ("wrong", "judged", "interval"), [(0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718)), (81, 263, (0.2553, 0.3662))]
)
def test_wilsons_interval(wrong, judged, interval):
    assert wilson_interval(wrong, judged) == pytest.approx(interval, abs=1e-4)


@pytest.mark.parametrize(
    ("samples", "threshold"),
    [
        ([], 0.9),
        ([(0.95, True), (0.5, False)], 0.9),
        ([(0.95, True)] * 999 + [(0.99, False)], 0.9),
        ([(0.99, True)] * 500 + [(0.92, True), (0.92, False)] * 50, 0.99),
        ([(0.99, True)] * 20 + [(0.92, False)], 1),
        ([(1.0, False)], 1),
    ],
    ids=["no evidence", "none wrong", "within the bound", "wrong when unsure", "too little evidence", "all wrong"],
)
def test_the_threshold(samples, threshold):
    assert threshold_within(0.01, samples, base=0.9) == threshold


@given(st.lists(st.tuples(st.sampled_from([0.5, 0.6, 0.7, 0.8, 0.9, 1.0]), st.booleans()), max_size=80))
def test_it_is_the_lowest_threshold_that_is_shown_safe(samples):
    def is_safe(threshold):
        served = [right for probability, right in samples if probability >= threshold]
        return served and wilson_interval(served.count(False), len(served), 1.645)[1] <= 0.6

    lowest = min(filter(is_safe, {0.5, *(probability for probability, _ in samples)}), default=1)
    assert threshold_within(0.6, samples, 0.5) == (0.5 if all(right for _, right in samples) else lowest)
