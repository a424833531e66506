"""Simulated verifiers. None of these settings or seeds was used to tune the adaptive schedule."""

from dataclasses import dataclass

import numpy as np

CRITERIA = 3
MAX_REPEATS = 40


@dataclass(frozen=True)
class Noise:
    """Standard deviations in log-odds, where a passing run stands 1 above a failing one."""

    candidate: float = 0.7
    """The model misjudges a run in the same way each time, and partly so on each criterion."""
    pair: float = 0.25
    """The same, for one run beside one rival."""
    slot: float = 0.3
    """The advantage of slot A."""
    call: float = 0.6
    mood: float = 0.25
    """Raises or lowers both grades of a call."""
    contrast: float = 0.15
    """How much a strong rival lowers a grade."""
    sharpness: float = 1.3
    leniency: float = 0.4
    slips: float = 0.0
    """The share of grades that are pure chance."""
    whole_letters: bool = False


MODELS = {
    "balanced": Noise(),
    "noisy calls": Noise(candidate=0.5, call=1.6),
    "per-candidate error": Noise(candidate=1.2, call=0.4),
    "per-pair error": Noise(candidate=0.5, pair=0.8),
    "strong slot bias": Noise(slot=1.2),
    "grades relative to the rival": Noise(contrast=0.9, mood=0.9, sharpness=0.8),
    "overconfident, whole letters": Noise(sharpness=3.0, leniency=0.7, whole_letters=True),
    "one grade in ten is random": Noise(slips=0.1),
}


def draw_grades(noise: Noise, passed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every grade that a verifier could give, indexed by [a, b, repeat, criterion, slot]."""
    count = len(passed)
    calls = (count, count, MAX_REPEATS, CRITERIA)
    quality = (passed - 0.5 + rng.normal(0, noise.candidate, count))[:, None]
    quality = quality + rng.normal(0, noise.candidate / 2, (count, CRITERIA))
    beside = quality[:, None] - noise.contrast * quality[None] + rng.normal(0, noise.pair, (count, count, 1))
    in_slots = np.stack([beside + noise.slot / 2, beside.transpose(1, 0, 2) - noise.slot / 2], axis=-1)
    in_slots += rng.normal(0, noise.pair / 2, (count, count, 1, 2))
    odds = in_slots[:, :, None] + rng.normal(0, noise.call, (*calls, 2)) + rng.normal(0, noise.mood, (*calls, 1))
    grades = 1 / (1 + np.exp(-noise.sharpness * (odds + rng.normal(noise.leniency, 0.3))))
    grades = np.where(rng.random(grades.shape) < noise.slips, rng.random(grades.shape), grades)
    return (grades * 19).round() / 19 if noise.whole_letters else grades
