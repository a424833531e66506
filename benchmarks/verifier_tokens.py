"""Calls and tokens of best-of-5 on real trajectories, against one simulated prefix-caching server.

python -m benchmarks.verifier_tokens --data terminal-bench-2.1 --peer-python PEER_VENV/bin/python
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.verifier_client import run_client
from benchmarks.verifier_noise import MODELS, draw_grades
from tests.verifier.provider import Provider, Request, certain, graded
from truehit.verifier.criteria import load_criteria
from truehit.verifier.prefixes import RULES
from truehit.verifier.trajectories import Task
from truehit.workflows.bench import contested, read_tasks

CRITERIA = {criterion.name: criterion.description for criterion in load_criteria("terminal_bench").criteria}
MODEL_FOR = {"blocks": "fake", "deepseek": "deepseek-flash", "openai": "gpt-5.4", "openai-breakpoints": "gpt-5.6"}
RUNS = {
    "llm-verifier": {"package": "llm_verifier", "pivots": 2},
    "llm-verifier with a cache file": {"package": "llm_verifier", "pivots": 2, "cache": True},
    "pivots=2, criterion first, unwarmed": {"pivots": 2, "criterion_first": True, "unwarmed": True},
    "pivots=2, criterion last, unwarmed": {"pivots": 2, "unwarmed": True},
    "pivots=2, criterion first, warmed": {"pivots": 2, "criterion_first": True},
    "pivots=2": {"pivots": 2},
    "default": {},
}


def simulated_model(tasks: list[Task]) -> Callable[[Request], list]:
    """Grades by each run's real outcome plus noise. It knows a run by the mark at its end."""
    rng = np.random.default_rng(2027)
    grades = [draw_grades(MODELS["balanced"], np.array(task.passed), rng) for task in tasks]
    asked: Counter[tuple[int, ...]] = Counter()

    def answer(request: Request) -> list:
        (task, a), (_, b) = [map(int, mark) for mark in re.findall(r"#run (\d+)\.(\d+)#", request.prompt)]
        criterion = next(number for number, text in enumerate(CRITERIA.values()) if text in request.prompt)
        first, second = grades[task][a, b, asked[task, a, b, criterion], criterion].tolist()
        asked[task, a, b, criterion] += 1
        return [certain("Weighed."), *graded("score_A", first), *graded("score_B", second)]

    return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer-python", required=True, help="a Python with llm-verifier 0.3.0")
    parser.add_argument("--rules", choices=MODEL_FOR, default="blocks")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    options = parser.parse_args()
    tasks = contested(read_tasks("terminal_bench", options.data))
    marked = [
        [task.problem, [f"{trial}\n#run {number}.{index}#" for index, trial in enumerate(task.trials)]]
        for number, task in enumerate(tasks)
    ]
    print(f"{len(tasks)} tasks\n\n| Run | Calls | Input | Uncached | Hit rate | Floor |\n|---|---|---|---|---|---|")
    for name in options.only:
        job = {"package": "truehit", "tasks": marked, "at_once": 6, **RUNS[name]}
        job["options"] = {"criteria": CRITERIA, "n_evaluations": 2, "model": MODEL_FOR[options.rules]}
        job["options"]["pivots"] = job.get("pivots")
        provider = Provider(simulated_model(tasks), RULES[options.rules], latency=1.5, keep_requests=False)
        with provider.serving():
            run_client(sys.executable if job["package"] == "truehit" else options.peer_python, provider.url, job)
        total, cached = provider.input_tokens, provider.cached_tokens
        print(
            f"| {name} | {provider.calls:,} | {total / 1e6:.1f}M | {(total - cached) / 1e6:.2f}M "
            f"| {cached / total:.1%} | {provider.floor_tokens / 1e6:.2f}M |",
            flush=True,
        )


if __name__ == "__main__":
    main()
