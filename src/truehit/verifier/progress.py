"""Score how close an agent is to finishing, for a whole run or step by step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from statistics import fmean
from typing import Any

from truehit.errors import InputError
from truehit.verifier.arguments import require_count, require_text, require_texts
from truehit.verifier.backends import Caller
from truehit.verifier.blocking import blocking
from truehit.verifier.images import Images, load_images
from truehit.verifier.prompts import Steps
from truehit.verifier.scorer import CachePath, backend_for, open_scorer
from truehit.verifier.tokens import Bill

CHECKPOINTS_PER_CALL = 40


@dataclass(frozen=True)
class ProgressResult:
    steps: list[int]
    """The steps that were scored, counted from 1."""
    scores: list[float]
    per_rep_scores: list[list[float]] = field(repr=False)
    """One curve for each repeat."""
    usage: Bill = field(repr=False, compare=False)

    @property
    def final(self) -> float:
        return self.scores[-1]


async def atrack(
    problem: str,
    steps: Sequence[str],
    *,
    checkpoint_steps: Sequence[int] | None = None,
    images: Images = None,
    ground_truth_note: str = "",
    n_evaluations: int = 1,
    max_workers: int | None = None,
    model: str | None = None,
    backend: str | None = None,
    cache: CachePath = None,
    client: Any = None,
) -> ProgressResult:
    """The progress of a finished run after each checkpoint, by default every step.

    One call grades many checkpoints, so the model can see later steps. `ProgressTracker` hides them.
    """
    require_text("problem", problem)
    require_count("n_evaluations", n_evaluations)
    steps = require_texts("steps", steps)
    wanted = list(range(1, len(steps) + 1) if checkpoint_steps is None else checkpoint_steps)
    if not wanted or not all(isinstance(step, Integral) and 1 <= step <= len(steps) for step in wanted):
        raise InputError(f"checkpoint_steps must be step numbers from 1 to {len(steps)}, not {wanted}.")

    ordered = sorted(set(wanted))
    run = Steps(problem, ground_truth_note, await load_images(images))
    questions = []
    for start in range(0, len(ordered), CHECKPOINTS_PER_CALL):
        group = ordered[start : start + CHECKPOINTS_PER_CALL]
        run.add(steps[run.count : group[-1]])
        questions += run.questions(group, n_evaluations)
    async with open_scorer(backend_for(client, backend, model, max_workers), cache) as scorer:
        answers = await scorer.score_all(questions)
    curves = []
    for repeat in range(n_evaluations):
        score_at = dict(zip(ordered, (s for group in answers[repeat::n_evaluations] for s in group), strict=True))
        curves.append([score_at[step] for step in wanted])
    return ProgressResult(wanted, [fmean(scores) for scores in zip(*curves, strict=True)], curves, scorer.bill)


track = blocking(atrack)


class ProgressTracker:
    """Scores a running agent. Each prompt extends the last one's steps, so the provider reads each step once.

    tracker = ProgressTracker(problem)
    for step in agent:
        tracker.update(step)
        if tracker.should_abandon():
            break
    """

    def __init__(
        self,
        problem: str,
        *,
        images: Images = None,
        ground_truth_note: str = "",
        n_evaluations: int = 1,
        max_workers: int | None = None,
        model: str | None = None,
        backend: str | None = None,
        cache: CachePath = None,
        client: Any = None,
    ) -> None:
        require_text("problem", problem)
        require_count("n_evaluations", n_evaluations)
        self._task, self._images = (problem, ground_truth_note), images
        self._backend, self._cache = backend_for(client, backend, model, max_workers), cache
        self._run: Steps | None = None
        self._curves: list[list[float]] = [[] for _ in range(n_evaluations)]
        self.steps: list[int] = []
        self.scores: list[float] = []
        self.usage = Bill()

    async def aupdate(self, step: str, images: Images = None) -> float:
        """Add the next step and return the progress so far. If the call fails, the step stays, without a score."""
        if not isinstance(step, str):
            raise InputError(f"A step must be a string, not a {type(step).__name__}.")
        self._run = self._run or Steps(*self._task, await load_images(self._images))
        self._run.add([step], await load_images(images))
        number = self._run.count
        questions = self._run.questions([number], len(self._curves))
        async with open_scorer(self._backend, self._cache, Caller(self.usage)) as scorer:
            answers = await scorer.score_all(questions)
        for curve, (score,) in zip(self._curves, answers, strict=True):
            curve.append(score)
        self.steps.append(number)
        self.scores.append(fmean(score for (score,) in answers))
        return self.scores[-1]

    update = blocking(aupdate)

    def should_abandon(self, *, below: float = 0.2, patience: int = 10, min_gain: float = 0.05) -> bool:
        """True once the last `patience` scores were all under `below`, and rose by less than `min_gain`.

        Every run starts low, so a low score alone is no reason to stop.
        """
        require_count("patience", patience)
        if len(self.scores) <= patience:
            return False
        recent = self.scores[-patience:]
        return max(recent) < below and max(recent) - self.scores[-patience - 1] < min_gain

    def result(self) -> ProgressResult:
        if not self.steps:
            raise InputError("No step has been scored yet.")
        return ProgressResult(self.steps[:], self.scores[:], [curve[:] for curve in self._curves], self.usage)
