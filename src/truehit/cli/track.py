import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from truehit.cli import _verifier_options as options


def track(
    runs: options.Runs,
    problem: options.Problem = None,
    problem_file: options.ProblemFile = None,
    online: Annotated[bool, typer.Option(help="Score step by step, hiding later steps. Costs a call a step.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Save the curves as a .png, .svg or .pdf file.")] = None,
    images: options.Images = None,
    n_evaluations: options.Evaluations = 1,
    model: options.Model = None,
    backend: options.BackendName = None,
    max_workers: options.Workers = None,
    cache: options.Cache = None,
    as_json: options.AsJson = False,
) -> None:
    """Score an agent's progress after each step. In a text file, a blank line ends a step.

    Example: truehit track success.json failure.json --online --plot progress.png
    """
    from truehit.verifier import USAGE, Backend, format_usage
    from truehit.verifier.display import ProgressPlot, show_progress
    from truehit.verifier.trajectories import read_runs

    trajectories = read_runs(runs, problem, problem_file)
    figure = ProgressPlot(plot) if plot else None
    client = Backend(backend, model=model, max_workers=max_workers)
    settings = {"images": images, "n_evaluations": n_evaluations, "cache": cache, "client": client}
    curves = show_progress(trajectories, online, sys.stderr if as_json else sys.stdout, settings)
    if figure:
        figure.save(curves)
    if as_json:
        scores = {name: {"steps": curve.steps, "scores": curve.scores} for name, curve in curves.items()}
        print(json.dumps({"runs": scores, "usage": USAGE.snapshot()}, indent=2))
    else:
        print(format_usage())
