from pathlib import Path
from typing import Annotated

import typer

from truehit.cli import _verifier_options as options


def bench(
    name: Annotated[str, typer.Argument(help="terminal_bench, swe_bench, medagentbench, or jsonl for your own runs.")],
    data: Annotated[Path, typer.Option(help="The benchmark's folder, or your JSONL file.")],
    n_trials: Annotated[int | None, typer.Option(min=1, help="Use only the first trials of each task.")] = None,
    criteria: Annotated[str | None, typer.Option(help="A built-in name or a file. Default: the benchmark's.")] = None,
    n_evaluations: options.Evaluations = 2,
    pivots: options.Pivots = None,
    seed: options.Seed = 0,
    model: options.Model = None,
    backend: options.BackendName = None,
    max_workers: options.Workers = None,
    out: Annotated[Path, typer.Option(help="The folder for the report and the score cache.")] = Path("truehit-bench"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Estimate the cost. Needs no key.")] = False,
    output_tokens: Annotated[int | None, typer.Option(min=1, help="Per call, for --dry-run.")] = None,
) -> None:
    """Measure how often the verifier picks a passing trial, and what that costs.

    \b
    Example:
      truehit bench terminal_bench --data terminal-bench-2.1 --n-trials 3 --dry-run
    """
    from rich.console import Console
    from rich.progress import Progress

    from truehit.sync import run_sync
    from truehit.verifier import Backend
    from truehit.workflows.bench import Settings, contested, format_report, read_tasks, run_bench, save_report
    from truehit.workflows.bench_estimate import estimate_bench

    tasks = read_tasks(name, data, n_trials)
    settings = Settings(criteria or ("general" if name == "jsonl" else name), n_evaluations, pivots, seed)
    if dry_run:
        print(format_report(estimate_bench(tasks, settings, backend, model, output_tokens)))
        return
    client = Backend(backend, model=model, max_workers=max_workers)
    out.mkdir(parents=True, exist_ok=True)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        row = bar.add_task("Tasks", total=len(contested(tasks)))
        report = run_sync(run_bench(tasks, settings, client, out / "scores.sqlite", lambda: bar.advance(row)))
    print(format_report(report))
    print(f"\nSaved to {save_report({'benchmark': name, 'data': str(data), 'n_trials': n_trials, **report}, out)}")
