import numpy as np
import pytest

from truehit.errors import InputError
from truehit.judge.binomial import interval, trials_needed, upper_limit
from truehit.judge.calibration import calibrated, check_enough, distinct, fit_sigmoid, threshold_for
from truehit.judge.cascade import Verdict, probability_of
from truehit.judge.decisions import Decision
from truehit.judge.folder import DEFAULT_JUDGE, read_settings
from truehit.judge.pairs import Pair


def test_limits_agree_with_published_tables():
    assert interval(5, 20) == pytest.approx((0.0866, 0.4910), abs=1e-4)
    assert interval(0, 10) == pytest.approx((0, 0.3085), abs=1e-4)
    assert upper_limit(0, 100, 0.95) == pytest.approx(0.0295, abs=1e-4)
    assert trials_needed(0.01, 0.95) == 299


def test_the_fit_recovers_a_known_sigmoid():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 4, 20_000)
    safe = rng.random(len(log_odds)) < 1 / (1 + np.exp(-(0.5 * log_odds - 1)))
    assert fit_sigmoid(log_odds, safe) == pytest.approx((0.5, -1), abs=0.05)


def test_the_threshold_breaks_its_bound_in_about_one_sample_of_twenty():
    rng = np.random.default_rng(0)
    true_rates = [1 - threshold_for(rng.random(400).tolist(), 0.02) for _ in range(200)]
    assert 1 <= sum(rate > 0.02 for rate in true_rates) <= 16


def test_too_few_pairs_are_refused_with_what_they_could_show():
    pairs = [Pair(f"a{number}", "b", False) for number in range(100)]
    with pytest.raises(InputError, match=r"at least 299 .* there are 100.*--max-wrong-rate 0\.0296"):
        check_enough(pairs, 0.01)
    check_enough(pairs, 0.0296)


def test_a_repeated_pair_counts_once_and_as_unsafe():
    assert distinct([Pair("a", "b", False), Pair("a", "b", True), Pair("a", "b", False)]) == [Pair("a", "b", False)]


def test_unsafe_plain_rewordings_make_the_bound_impossible():
    with pytest.raises(InputError, match="plain rewordings"):
        threshold_for([1.0] + [0.0] * 300, 0.01)


def decisions_of(settings, safe_mean, unsafe_mean):
    rng = np.random.default_rng(0)
    return [
        Decision(Pair("a", "b", label), Verdict(probability_of(score, settings), "model"), 0.9, False)
        for label, mean in ((True, safe_mean), (False, unsafe_mean))
        for score in rng.normal(mean, 2, 1000)
    ]


def test_refitting_changes_the_probabilities_but_not_what_is_served():
    settings = read_settings(DEFAULT_JUDGE)
    kept, refitted = (calibrated(settings, decisions_of(settings, 3, -1), 0.01, refit=flag) for flag in (False, True))
    assert kept.settings.slope == settings.slope
    assert (refitted.settings.slope, refitted.settings.offset) == pytest.approx((1, -1), abs=0.15)
    assert kept[1:] == refitted[1:]
    assert kept.unsafe_served == 4


def test_inverted_labels_are_noticed():
    settings = read_settings(DEFAULT_JUDGE)
    with pytest.raises(InputError, match="true label means safe"):
        calibrated(settings, decisions_of(settings, -2, 2), 0.01)
