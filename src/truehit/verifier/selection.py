"""Choose the best of N candidates, or compare two."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal, Self

from truehit.errors import InputError
from truehit.verifier.arguments import require_count, require_text, require_texts
from truehit.verifier.blocking import blocking
from truehit.verifier.criteria import Criteria, load_criteria
from truehit.verifier.errors import VerifierError
from truehit.verifier.images import Images, load_images
from truehit.verifier.prompts import Comparisons
from truehit.verifier.scorer import CachePath, Scorer, backend_for, open_scorer
from truehit.verifier.tokens import Bill
from truehit.verifier.tournament import Match, Rewards, Schedule, alternating, mean_rewards, pivot_tournament

log = logging.getLogger(__name__)
MAX_CANDIDATES = 1000


@dataclass(frozen=True)
class VerifierResult:
    index: int
    best: str = field(repr=False)
    scores: list[float]
    """Each candidate's soft win rate against the others, in [0, 1]."""
    n_comparisons: int
    """Ordered pairs scored, each on every criterion."""
    criteria: list[str]
    usage: Bill = field(repr=False, compare=False)
    failed_calls: int = 0

    @property
    def ranking(self) -> list[int]:
        return sorted(range(len(self.scores)), key=lambda index: -self.scores[index])


class Comparison(tuple[float, float]):
    """The two rewards in [0, 1], with the call's `usage`."""

    usage: Bill

    def billed(self, usage: Bill) -> Self:
        self.usage = usage
        return self


async def aselect(
    problem: str,
    candidates: Sequence[str],
    *,
    criteria: Criteria = "general",
    images: Images = None,
    ground_truth_note: str | None = None,
    n_evaluations: int = 4,
    pivots: int | None = None,
    seed: int = 0,
    max_workers: int | None = None,
    model: str | None = None,
    backend: str | None = None,
    cache: CachePath = None,
    progress: bool | None = None,
    on_error: Literal["raise", "tie"] = "raise",
    client: Any = None,
) -> VerifierResult:
    """Find the best candidate: adaptively, in at most `n_evaluations` comparisons a candidate, or with `pivots`.

    select("Reverse a string.", [first, second, third], criteria={"Correct": "Does the code reverse it?"})
    select(task, trajectories, criteria="terminal_bench", backend="deepseek", cache="scores.sqlite")
    """
    require_text("problem", problem)
    candidates = require_texts("candidates", candidates)
    if on_error not in ("raise", "tie"):
        raise InputError(f"on_error must be 'raise' or 'tie', not {on_error!r}.")
    rubric = load_criteria(criteria, ground_truth_note)
    names = [criterion.id for criterion in rubric.criteria]
    distinct = list(dict.fromkeys(candidates))
    schedule = schedule_for(distinct, n_evaluations, pivots, seed)
    if len(distinct) == 1:
        return VerifierResult(0, distinct[0], [1.0] * len(candidates), 0, names, Bill())

    comparisons = Comparisons(problem, distinct, rubric.criteria, rubric.note, await load_images(images))
    async with open_scorer(backend_for(client, backend, model, max_workers), cache) as scorer:
        with _progress_bar(progress) as advance:
            referee = _Referee(scorer, comparisons, on_error == "tie", advance)
            score_of = dict(zip(distinct, await referee.run(schedule), strict=True))
    scores = [score_of[candidate] for candidate in candidates]
    index = scores.index(max(scores))
    return VerifierResult(index, candidates[index], scores, referee.matches, names, scorer.bill, len(referee.failures))


async def acompare(
    problem: str,
    trace_a: str,
    trace_b: str,
    *,
    criteria: Criteria = "general",
    images: Images = None,
    ground_truth_note: str | None = None,
    n_evaluations: int = 1,
    max_workers: int | None = None,
    model: str | None = None,
    backend: str | None = None,
    cache: CachePath = None,
    client: Any = None,
) -> Comparison:
    """The rewards of two candidates. Repeats alternate the slots, so an even number cancels the model's slot bias."""
    require_text("problem", problem)
    require_count("n_evaluations", n_evaluations)
    pair = require_texts("The two candidates", [trace_a, trace_b])
    rubric = load_criteria(criteria, ground_truth_note)
    comparisons = Comparisons(problem, pair, rubric.criteria, rubric.note, await load_images(images))
    async with open_scorer(backend_for(client, backend, model, max_workers), cache) as scorer:
        rewards = await _Referee(scorer, comparisons).play(alternating(0, 1, n_evaluations))
    return Comparison(mean_rewards(0, 1, n_evaluations, rewards)).billed(scorer.bill)


select = blocking(aselect)
compare = blocking(acompare)


def schedule_for(candidates: Sequence[str], n_evaluations: int, pivots: int | None, seed: int) -> Schedule:
    require_count("n_evaluations", n_evaluations)
    if len(candidates) > MAX_CANDIDATES:
        raise InputError(f"There are {len(candidates):,} candidates, and the limit is {MAX_CANDIDATES:,}.")
    if pivots is None:
        from truehit.verifier.adaptive import adaptive_schedule  # The proxy starts sooner without numpy.

        return adaptive_schedule([len(candidate) for candidate in candidates], n_evaluations, seed)
    require_count("pivots", pivots)
    return pivot_tournament(len(candidates), n_evaluations, pivots, seed)


@dataclass
class _Referee:
    """Plays a schedule's matches."""

    scorer: Scorer
    comparisons: Comparisons
    tolerant: bool = False
    advance: Callable[[], object] = lambda: None
    matches: int = 0
    failures: list[VerifierError] = field(default_factory=list)

    async def run(self, schedule: Schedule) -> list[float]:
        matches = next(schedule)
        while True:
            rewards = await self.play(matches)
            try:
                matches = schedule.send(rewards)
            except StopIteration as end:
                if self.failures:
                    log.warning("%d verifier calls failed and were left out: %s", len(self.failures), self.failures[0])
                return end.value

    async def play(self, matches: list[Match]) -> Rewards:
        asked = [(match, question) for match in matches for question in self.comparisons.questions(*match)]
        score = self.scorer.try_all if self.tolerant else self.scorer.score_all
        outcomes = await score([question for _, question in asked], self.advance)
        scored: dict[Match, list[list[float]]] = {match: [] for match in matches}
        for (match, _), outcome in zip(asked, outcomes, strict=True):
            if isinstance(outcome, VerifierError):
                self.failures.append(outcome)
            else:
                scored[match].append(outcome)
        if not self.matches and not any(scored.values()):
            raise self.failures[0]  # Nothing but ties would name a winner that nobody chose.
        self.matches += len(matches)
        return {
            match: (fmean(a for a, _ in pairs), fmean(b for _, b in pairs)) if pairs else (0.5, 0.5)
            for match, pairs in scored.items()
        }


@contextmanager
def _progress_bar(wanted: bool | None) -> Iterator[Callable[[], object]]:
    if not (sys.stderr.isatty() if wanted is None else wanted):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.completed} scores", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda: bar.advance(task)
