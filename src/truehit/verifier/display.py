"""Show scores to a person: as bars in a terminal, and as a plot."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TextIO

from truehit.errors import InputError, import_extra
from truehit.verifier.progress import ProgressResult, ProgressTracker, track
from truehit.verifier.trajectories import Trajectory

BAR_WIDTH = 30


def bar(score: float) -> str:
    filled = round(score * BAR_WIDTH)
    return f"[{'#' * filled}{'.' * (BAR_WIDTH - filled)}] {score:.3f}"


def show_progress(
    runs: Mapping[Path, Trajectory], online: bool, screen: TextIO, settings: Mapping[str, Any]
) -> dict[str, ProgressResult]:
    """Score each run, and print a bar for each step as soon as its score is known."""
    for path, run in runs.items():
        if not run.steps:
            raise InputError(f"{path} has no steps.")
    curves = {}
    for path, run in runs.items():
        print(path, file=screen, flush=True)
        if online:
            tracker = ProgressTracker(run.problem, **settings)
            scores: Iterable[float] = map(tracker.update, run.steps)
        else:
            curve = track(run.problem, run.steps, **settings)
            scores = curve.scores
        for number, score in enumerate(scores, 1):
            advice = "  (stalled)" if online and tracker.should_abandon() else ""
            print(f"  step {number:>3} {bar(score)}{advice}", file=screen, flush=True)
        print(file=screen)
        curves[str(path)] = tracker.result() if online else curve
    return curves


class ProgressPlot:
    """Made before any scoring, so that a missing library or a bad path costs no tokens."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._figure: Any = import_extra("matplotlib.figure", "plot").Figure(figsize=(8, 4.5), layout="constrained")
        if path.suffix[1:].lower() not in self._figure.canvas.get_supported_filetypes():
            raise InputError(f"Cannot plot to {path}: end the name in .png, .svg or .pdf.")
        path.parent.mkdir(parents=True, exist_ok=True)

    def save(self, curves: Mapping[str, ProgressResult]) -> None:
        axes = self._figure.subplots()
        lines = []
        for curve in curves.values():
            lines += axes.plot(curve.steps, curve.scores, marker="o", markersize=3)
            repeats = list(zip(*curve.per_rep_scores, strict=True))
            low, high = [min(scores) for scores in repeats], [max(scores) for scores in repeats]
            axes.fill_between(curve.steps, low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
        axes.set(xlabel="Step", ylabel="Progress", ylim=(-0.02, 1.02))
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.grid(alpha=0.3)
        for label in axes.legend(lines, list(curves)).get_texts():
            label.set_parse_math(False)  # A file's name may hold dollar signs.
        self._figure.savefig(self._path, dpi=150)
