"""Turns the model's log-odds into probabilities, and a bound on wrong serves into a threshold."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from truehit.errors import InputError
from truehit.judge.binomial import trials_needed, upper_limit
from truehit.judge.cascade import MODEL_REASON, probability_of
from truehit.judge.decisions import Decision, decide_with
from truehit.judge.folder import ADAPTER_FILE, JudgeSettings, adapter_of, check_vacant, write_settings
from truehit.judge.pairs import Pair
from truehit.judge.progress import progress_bar

CONFIDENCE = 0.95
_LOOSEST_ADVISED = 0.05
_FEWEST_TO_FIT = 20  # Pairs of each label that reach the model.


class Calibration(NamedTuple):
    settings: JudgeSettings
    safe: int
    safe_served: int
    unsafe: int
    unsafe_served: int

    def __str__(self) -> str:
        limit = upper_limit(self.unsafe_served, self.unsafe, CONFIDENCE)
        share = f" ({self.safe_served / self.safe:.1%})" if self.safe else ""
        return (
            f"Threshold {self.settings.threshold:g} serves {self.safe_served:,} of {self.safe:,} safe pairs{share} and "
            f"{self.unsafe_served:,} of {self.unsafe:,} unsafe pairs "
            f"(at most {limit:.2%}, with {CONFIDENCE:.0%} confidence)."
        )


def check_enough(pairs: Sequence[Pair], max_wrong_rate: float) -> None:
    """Refuse, before any is judged, a set of pairs too small to prove the bound."""
    if not 0 < max_wrong_rate < 1:
        raise InputError(f"--max-wrong-rate is a share between 0 and 1, such as 0.005 for 0.5%, not {max_wrong_rate:g}")
    unsafe, needed = sum(not pair.label for pair in pairs), trials_needed(max_wrong_rate, CONFIDENCE)
    if unsafe < needed:
        lowest = math.ceil(upper_limit(0, unsafe, CONFIDENCE) * 1e4) / 1e4
        raise InputError(
            f"too few pairs: a bound of {max_wrong_rate:g} needs at least {needed:,} distinct unsafe pairs for "
            f"{CONFIDENCE:.0%} confidence, and there are {unsafe:,}. Label more"
            + (f", or use --max-wrong-rate {lowest:g}" if lowest <= _LOOSEST_ADVISED else "")
        )


def distinct(pairs: Sequence[Pair]) -> list[Pair]:
    """A repeated pair is no new evidence. One that is labelled both ways counts as unsafe."""
    safe_first = sorted(pairs, key=lambda pair: not pair.label)
    return list({(pair.q_new, pair.q_cached): pair for pair in safe_first}.values())


def fit_sigmoid(log_odds: np.ndarray, safe: np.ndarray) -> tuple[float, float]:
    """Platt scaling, by Newton's method. Its softened targets keep the slope finite when the labels separate."""
    targets = np.where(safe, (safe.sum() + 1) / (safe.sum() + 2), 1 / ((~safe).sum() + 2))
    inputs, fit = np.stack([log_odds, np.ones_like(log_odds)], axis=1), np.zeros(2)
    for _ in range(50):
        predicted = (1 + np.tanh(inputs @ fit / 2)) / 2
        curvature = (inputs.T * predicted * (1 - predicted)) @ inputs + 1e-6 * np.eye(2)
        fit -= np.linalg.solve(curvature, inputs.T @ (predicted - targets))
    return round(float(fit[0]), 4), round(float(fit[1]), 4)


def threshold_for(unsafe_probabilities: Sequence[float], max_wrong_rate: float) -> float:
    """The lowest threshold at which the upper confidence limit of the wrong-serve rate is within the bound."""
    highest_first = sorted(unsafe_probabilities, reverse=True)
    allowed = 0
    while upper_limit(allowed + 1, len(highest_first), CONFIDENCE) <= max_wrong_rate:
        allowed += 1
    if highest_first[allowed] == 1:
        raise InputError(
            f"no threshold meets the bound: {highest_first.count(1)} pairs labelled unsafe are plain rewordings, which "
            "are always served. `truehit judge FILE` lists them"
        )
    # Whatever the sample allows, a pair that is more likely wrong than right is not served.
    return max(0.5, min(1.0, (math.floor(highest_first[allowed] * 1e5) + 1) / 1e5))


def calibrated(
    settings: JudgeSettings, decisions: Sequence[Decision], max_wrong_rate: float, *, refit: bool = True
) -> Calibration:
    """New settings from the decisions that `settings` gave on labelled pairs. `refit` also renews the probabilities."""
    safe = np.array([bool(decision.pair.label) for decision in decisions])
    probabilities = np.array([decision.verdict.probability for decision in decisions])
    modelled = np.array([decision.verdict.reason == MODEL_REASON for decision in decisions])
    if refit and min((modelled & safe).sum(), (modelled & ~safe).sum()) >= _FEWEST_TO_FIT:
        given = probabilities[modelled].clip(1e-15)
        log_odds = (np.log(given / (1 - given)) - settings.offset) / settings.slope
        slope, offset = fit_sigmoid(log_odds, safe[modelled])
        if slope <= 0:
            raise InputError("the judge scores the unsafe pairs above the safe ones. A true label means safe to serve")
        settings = msgspec.structs.replace(settings, slope=slope, offset=offset)
        probabilities[modelled] = [probability_of(score, settings) for score in log_odds]
    threshold = threshold_for(probabilities[~safe].tolist(), max_wrong_rate)
    served = probabilities >= threshold
    counts = (int(mask.sum()) for mask in (safe, safe & served, ~safe, ~safe & served))
    return Calibration(msgspec.structs.replace(settings, threshold=threshold), *counts)


def calibrate(
    judge_dir: Path, pairs: Sequence[Pair], max_wrong_rate: float, *, out: Path | None, models_dir: Path | None = None
) -> Calibration:
    """Judge the pairs with the quantised model that will serve, and write the calibrated judge to `out`.

    Without `out` the probabilities stay as they are, so the threshold is one for the judge in `judge_dir`.
    """
    pairs = distinct(pairs)
    check_enough(pairs, max_wrong_rate)
    if out:
        check_vacant(out)
    judge, undecided = decide_with(pairs, judge_dir, models_dir)
    decisions = []
    with progress_bar("Judging", len(pairs)) as show:
        for decision in undecided:
            decisions.append(decision)
            show(len(decisions), "")
    calibration = calibrated(judge.settings, decisions, max_wrong_rate, refit=out is not None)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        if adapter := adapter_of(judge_dir):
            shutil.copyfile(adapter, out / ADAPTER_FILE)
        write_settings(out, calibration.settings)
    return calibration
