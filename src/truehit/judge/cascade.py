"""Decides whether the answer to a cached question may be served for a new one: cheap exact stages, then a model."""

import hashlib
import math
from pathlib import Path
from typing import Self

import msgspec

from truehit.judge.cross_encoder import CrossEncoder
from truehit.judge.folder import DEFAULT_JUDGE, JudgeSettings, adapter_of, read_settings
from truehit.judge.guards import conflict, may_not_last, needs_context, wants_fresh_answer
from truehit.judge.models import prepared_folder
from truehit.judge.rewording import plain_form
from truehit.judge.tokens import is_readable

MODEL_REASON = "model"
_HIGHEST = 0.999999  # Certainty is kept for plain rewordings, so a threshold of 1 serves those alone.


class Verdict(msgspec.Struct, frozen=True):
    probability: float
    """That the cached answer is right for the new question."""
    reason: str
    """The stage that decided, as a short ASCII slug. It never holds the user's text."""


def screen(new: str, cached: str) -> Verdict | None:
    """The verdict of the cheap stages, or None if the pair needs the model."""
    if reason := wants_fresh_answer(new) or wants_fresh_answer(cached) or needs_context(new) or needs_context(cached):
        return Verdict(0.0, reason)
    if plain_form(new) == plain_form(cached):
        # "Is the road open?" asks the same in any spelling, and only the model knows that its answer goes stale.
        return None if may_not_last(new) and is_readable(new + cached) else Verdict(1.0, "plain-rewording")
    if not (is_readable(new) and is_readable(cached)):
        return Verdict(0.0, "too-long")
    if reason := conflict(new, cached):
        return Verdict(0.0, reason)
    return None


def probability_of(log_odds: float, settings: JudgeSettings) -> float:
    return min((1 + math.tanh((settings.slope * log_odds + settings.offset) / 2)) / 2, _HIGHEST)


def _rules_digest() -> bytes:
    """Any edit to this package's rules changes the judge's version, so no stale verdict outlives an upgrade."""
    here = Path(__file__).parent
    sources = [here / f"{name}.py" for name in ("cascade", "cross_encoder", "tokens", "rewording")]
    return b"".join(path.read_bytes() for path in sources + sorted(here.glob("guards/*.py")))


class Judge:
    """Safe to share between threads. A pair's verdict never depends on the other pairs of a call."""

    screen = staticmethod(screen)

    def __init__(self, settings: JudgeSettings, prepared: Path) -> None:
        self.settings = settings
        self.threshold = settings.threshold
        self.retrieval_floor = settings.retrieval_floor
        self.candidates = settings.candidates
        limits = settings.clear_approval, settings.lasting_floor
        identity = f"{prepared.name} {settings.slope} {settings.offset} {limits}".encode()
        self.version = hashlib.sha256(identity + _rules_digest()).hexdigest()[:12]
        """Changes whenever a probability could. The threshold is no part of it."""
        self.model = CrossEncoder(prepared, *limits)

    @classmethod
    def load(cls, judge_dir: Path | None = None, models_dir: Path | None = None) -> Self:
        folder = Path(judge_dir or DEFAULT_JUDGE)
        settings = read_settings(folder)
        return cls(settings, prepared_folder(settings.base, adapter_of(folder), models_dir))

    def judge(self, pairs: list[tuple[str, str]]) -> list[Verdict]:
        """A verdict for each (new, cached) pair."""
        screened = [screen(*pair) for pair in pairs]
        scores = iter(self.model.log_odds([pair for pair, verdict in zip(pairs, screened, strict=True) if not verdict]))
        return [verdict or self._verdict(next(scores)) for verdict in screened]

    def _verdict(self, log_odds: float | None) -> Verdict:
        if log_odds is None:
            return Verdict(0.0, "too-long")
        return Verdict(probability_of(log_odds, self.settings), MODEL_REASON)
