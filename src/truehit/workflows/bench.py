"""Measure how often the verifier picks a passing trial, on runs whose outcomes are known."""

import asyncio
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from truehit.errors import InputError
from truehit.verifier import Backend, VerifierError, aselect, format_usage
from truehit.verifier.criteria import load_criteria
from truehit.verifier.tokens import Bill
from truehit.verifier.trajectories import LAYOUTS, Task

REPORT_VERSION = 1
CALLS_PER_TASK = 5
"""About how many requests a task has in flight. With more tasks at once, warm prefixes go cold in the queue."""


@dataclass(frozen=True)
class Settings:
    criteria: str
    n_evaluations: int = 2
    pivots: int | None = None
    seed: int = 0


def read_tasks(name: str, data: Path, n_trials: int | None = None) -> list[Task]:
    if name not in LAYOUTS:
        raise InputError(f"Unknown benchmark {name!r}. Choose from: {', '.join(LAYOUTS)}.")
    tasks = LAYOUTS[name](data)
    if n_trials and n_trials > (most := max(len(task.trials) for task in tasks)):
        raise InputError(f"--n-trials is {n_trials}, but no task has more than {most} trials.")
    return [replace(task, trials=task.trials[:n_trials], passed=task.passed[:n_trials]) for task in tasks]


def contested(tasks: Sequence[Task]) -> list[Task]:
    """The tasks on which the choice matters. On the others, any trial gives the same outcome."""
    return [task for task in tasks if len(set(task.passed)) > 1]


def baselines(tasks: Sequence[Task]) -> dict[str, Any]:
    return {
        "version": REPORT_VERSION,
        "tasks": len(tasks),
        "contested_tasks": len(contested(tasks)),
        "pass_at_1": fmean(fmean(task.passed) for task in tasks),
        "oracle": fmean(any(task.passed) for task in tasks),
    }


async def run_bench(
    tasks: Sequence[Task],
    settings: Settings,
    backend: Backend,
    cache: Path | None = None,
    on_task: Callable[[], object] = lambda: None,
) -> dict[str, Any]:
    load_criteria(settings.criteria)
    bill = Bill()
    choices: dict[str, dict[str, Any]] = {}
    failures: list[VerifierError] = []
    waiting = iter(contested(tasks))

    async def work() -> None:
        while not failures and (task := next(waiting, None)):
            try:
                result = await aselect(
                    task.problem, task.trials, **vars(settings), client=backend, cache=cache, progress=False
                )
            except VerifierError as error:
                kept = f" Finished scores are in {cache}, and the same command resumes from them." if cache else ""
                failures.append(type(error)(f"Task {task.name[:80]!r}: {error}{kept}"))
                return
            bill.absorb(result.usage)
            choices[task.name] = {"index": result.index, "scores": result.scores, "passed": task.passed}
            on_task()

    async with backend:
        await asyncio.gather(*(work() for _ in range(math.ceil(backend.max_workers / CALLS_PER_TASK))))
    if failures:
        raise failures[0]
    picked = [task.passed[choices[task.name]["index"] if task.name in choices else 0] for task in tasks]
    return {
        **baselines(tasks),
        "selected": fmean(picked),
        "standard_error": stdev(picked) / math.sqrt(len(picked)) if len(picked) > 1 else None,
        **vars(settings),
        "model": backend.model,
        "usage": bill.snapshot(),
        "cost": bill.cost,
        "choices": dict(sorted(choices.items())),
    }


def format_report(report: dict[str, Any]) -> str:
    lines = [f"{report['tasks']:,} tasks, {report['contested_tasks']:,} with both passing and failing trials"]
    lines.append(f"  pass@1    {report['pass_at_1']:6.1%}")
    if "selected" in report:
        error = "" if report["standard_error"] is None else f"  (standard error {report['standard_error']:.1%})"
        lines.append(f"  selected  {report['selected']:6.1%}{error}")
    lines += [f"  oracle    {report['oracle']:6.1%}", ""]
    title = "Verifier tokens" if "selected" in report else "Estimated tokens"
    lines += format_usage(report["usage"], f"{title} with {report['model']}")
    lines.append(f"  list price    {'unknown' if report['cost'] is None else '$' + format(report['cost'], ',.2f'):>14}")
    if output := report.get("assumed_output_tokens"):
        lines.append(f"\nThis assumes 4 bytes a token, {output:,} output tokens a call, and no early stop.")
    return "\n".join(lines)


def save_report(report: dict[str, Any], folder: Path) -> Path:
    """Under a new number, since an earlier run's report holds a bill that a resumed run cannot give again."""
    names = (folder / f"{report['benchmark']}-{number}.json" for number in count(1))
    path = next(name for name in names if not name.exists())
    path.write_text(json.dumps(report, indent=2) + "\n")
    return path
