import json
from typing import Annotated

import typer

from truehit.cli import _verifier_options as options


def select(
    candidates: options.Runs,
    problem: options.Problem = None,
    problem_file: options.ProblemFile = None,
    criteria: Annotated[str, typer.Option(help="A built-in name or a Markdown file.")] = "general",
    images: options.Images = None,
    n_evaluations: options.Evaluations = 4,
    pivots: options.Pivots = None,
    seed: options.Seed = 0,
    model: options.Model = None,
    backend: options.BackendName = None,
    max_workers: options.Workers = None,
    cache: options.Cache = None,
    as_json: options.AsJson = False,
) -> None:
    """Pick the best of several attempts at one task.

    Example: truehit select a.py b.py c.py --problem "Reverse a string."
    """
    from truehit import verifier
    from truehit.verifier.display import bar
    from truehit.verifier.trajectories import read_runs, shared_problem

    runs = read_runs(candidates, problem, problem_file)
    names = [str(path) for path in runs]
    result = verifier.select(
        shared_problem(runs),
        [run.text for run in runs.values()],
        criteria=criteria,
        images=images,
        n_evaluations=n_evaluations,
        pivots=pivots,
        seed=seed,
        model=model,
        backend=backend,
        max_workers=max_workers,
        cache=cache,
    )
    if as_json:
        ranking = [{"file": names[index], "score": result.scores[index]} for index in result.ranking]
        summary = {"best": names[result.index], "ranking": ranking, "n_comparisons": result.n_comparisons}
        print(json.dumps({**summary, "usage": result.usage.snapshot()}, indent=2))
        return
    for index in result.ranking:
        print(bar(result.scores[index]), names[index])
    print(f"\nBest: {names[result.index]}, after {result.n_comparisons} comparisons\n")
    print(verifier.format_usage(result.usage))
