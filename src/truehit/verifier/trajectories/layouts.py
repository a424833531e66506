"""How benchmarks lay out their tasks, trials and outcomes on disk."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from truehit.errors import InputError
from truehit.rows import read_rows
from truehit.verifier.files import parse_json, read_json, shaped
from truehit.verifier.trajectories.formats import from_value


@dataclass
class Task:
    name: str
    problem: str
    trials: list[str] = field(default_factory=list)
    passed: list[bool] = field(default_factory=list)


Trial = tuple[str, str, str, bool]
"""The task's name and text, the trajectory, and whether it passed."""


def read_terminal_bench(folder: Path) -> list[Task]:
    def trials() -> Iterator[Trial]:
        for path in _find(folder, "*/*_trajectory.json"):
            document = read_json(path)
            run = from_value(document, path)
            yield path.parent.name, run.problem, run.text, _passed(shaped(document, dict, path), path)

    return _tasks(trials(), folder)


class _SweRun(msgspec.Struct):
    instance_id: str
    messages: Any
    output_patch: str | None = None


def read_swe_bench(folder: Path) -> list[Task]:
    paths = _find(folder, "*/data_cache*.json")

    def trials() -> Iterator[Trial]:
        seen = set()  # A folder can hold a run both whole and in parts.
        for path in paths:
            for number, item in enumerate(shaped(read_json(path), list[dict], path), 1):
                place = f"{path}, item {number}"
                row = shaped(item, _SweRun, place)
                if (path.parent, row.instance_id) in seen:
                    continue
                seen.add((path.parent, row.instance_id))
                messages = parse_json(row.messages, place) if isinstance(row.messages, str) else row.messages
                run = from_value(messages, place)
                report = re.search(r"<pr_description>(.*?)</pr_description>", run.problem, re.DOTALL)
                text = f"{run.text}\n\n[Final patch]\n{row.output_patch or '(none)'}"
                yield row.instance_id, report[1].strip() if report else run.problem, text, _passed(item, place)

    tasks = [task for task in _tasks(trials(), folder) if len(task.trials) > 1]
    if not tasks:
        raise InputError(f"{folder}: no instance is in two or more runs, so there is nothing to choose between.")
    return tasks


class _MedProblem(msgspec.Struct):
    instruction: str
    context: str | None = None


class _MedOutput(msgspec.Struct):
    history: list[Any] | None = None


class _MedRun(msgspec.Struct):
    index: int
    output: _MedOutput | None = None


class _MedResult(msgspec.Struct):
    index: int
    status: str


def read_medagentbench(folder: Path) -> list[Task]:
    runs = _find(folder, "*/trajectories.jsonl")
    problems = shaped(read_json(folder / "problems.json"), list[_MedProblem], folder / "problems.json")

    def trials() -> Iterator[Trial]:
        for path in runs:
            passed = _med_outcomes(path.with_name("results.json"))
            for row in read_rows(path):
                run = shaped(row.fields, _MedRun, row.place)
                if not 0 <= run.index < len(problems):
                    raise row.error(f"problems.json has no problem {run.index}")
                problem = problems[run.index]
                task = problem.instruction + (f"\n\nContext: {problem.context}" if problem.context else "")
                history = (run.output or _MedOutput()).history or []
                yield str(run.index), task, from_value(history, row.place).text, passed.get(run.index, False)

    return _tasks(trials(), folder)


def _med_outcomes(path: Path) -> dict[int, bool]:
    document = shaped(read_json(path), dict, path)
    results = document.get("raw_results") or shaped(document.get("custom", {}), dict, path).get("raw_results")
    if results is None:
        raise InputError(f"{path} has no raw_results.")
    rows = shaped(results, list[_MedResult], path)
    return {row.index: "Correct" in row.status and "Incorrect" not in row.status for row in rows}


def read_jsonl(path: Path) -> list[Task]:
    """One trial a row: `problem`, `trajectory`, `reward`, and `task` unless the problem names it."""

    def trials() -> Iterator[Trial]:
        for row in read_rows(path, columns=("trajectory", "reward")):
            if "trajectory" not in row.fields:
                raise row.error("there is no trajectory")
            run = from_value(row.fields["trajectory"], row.place)
            problem = shaped(row.fields.get("problem") or run.problem, str, f"{row.place}, problem").strip()
            name = row.fields.get("task")
            name = problem if name in (None, "") else str(name).strip()
            if not name:
                raise row.error("there is no problem")
            yield name, problem, run.text, _passed(row.fields, row.place)

    return _tasks(trials(), path)


LAYOUTS: dict[str, Callable[[Path], list[Task]]] = {
    "terminal_bench": read_terminal_bench,
    "swe_bench": read_swe_bench,
    "medagentbench": read_medagentbench,
    "jsonl": read_jsonl,
}


def _find(folder: Path, pattern: str) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. If it is an archive, unpack it first.")
    # macOS packs a "._" twin of each file into its archives.
    if not (paths := sorted(path for path in folder.glob(pattern) if not path.name.startswith("._"))):
        deeper = next(folder.glob(f"*/{pattern}"), None)
        raise InputError(f"{folder} has no {pattern}." + (f" Did you mean {deeper.parents[1]}?" if deeper else ""))
    return paths


def _passed(fields: dict[str, Any], place: object) -> bool:
    """A null reward is a trial that crashed."""
    if "reward" not in fields:
        raise InputError(f"{place}: there is no reward")
    reward = str(fields["reward"]).strip().lower()
    if re.fullmatch(r"1([.,]0*)?(e[+-]0+)?|true", reward):
        return True
    if re.fullmatch(r"0([.,]0*)?(e[+-]0+)?|false|none", reward):
        return False
    raise InputError(f"{place}: reward must be 1 or 0 (or true or false), not {fields['reward']!r}")


def _tasks(trials: Iterable[Trial], source: Path) -> list[Task]:
    tasks: dict[str, Task] = {}
    for name, problem, text, passed in trials:
        task = tasks.setdefault(name, Task(name, ""))
        task.problem = task.problem or problem.strip()
        task.trials.append(text)
        task.passed.append(passed)
    if not tasks:
        raise InputError(f"{source} has no trials.")
    for task in tasks.values():
        if not task.problem:
            raise InputError(f"{source}: no trial of {task.name!r} says what the task was.")
    return list(tasks.values())
