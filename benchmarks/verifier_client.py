"""Run `select` from truehit or from llm-verifier, in a process of its own, and print the CPU time that it took."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

ONE_REQUEST_A_SCORE = "/api.deepseek.com"
"""With these words anywhere in its URL, the peer makes one request a score. Otherwise it makes three."""


def run_client(python: str, url: str, job: dict[str, Any]) -> float:
    """`job` has `package`, `tasks` as [problem, candidates] and `options` for `select`."""
    suffix = ONE_REQUEST_A_SCORE if job["package"] == "llm_verifier" else ""
    environment = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": url + suffix, "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        command = [os.path.abspath(python), "-P", os.path.abspath(__file__)]  # noqa: PTH100, a venv's Python is a link
        return float(subprocess.check_output(command, input=json.dumps(job).encode(), env=environment, cwd=folder))


def _handicap(stack: ExitStack, job: dict[str, Any]) -> None:
    if job.get("unwarmed"):
        stack.enter_context(patch("truehit.verifier.prefixes.PrefixWarmer._worth_waiting_for", return_value=None))
    if job.get("criterion_first"):
        comparisons = import_module("truehit.verifier.prompts").Comparisons
        usual = comparisons.questions

        def reordered(*arguments: Any) -> list[Any]:
            return [
                asked._replace(prompt=replace(asked.prompt, parts=[asked.prompt.parts[-1], *asked.prompt.parts[:-1]]))
                for asked in usual(*arguments)
            ]

        stack.enter_context(patch.object(comparisons, "questions", reordered))


def main() -> None:
    job = json.load(sys.stdin)
    select = import_module(job["package"]).select

    def run(number: int) -> None:
        cache = str(Path(f"scores-{number}").resolve()) if job.get("cache") else None
        select(*job["tasks"][number], **job["options"], cache=cache, on_error="raise")

    numbers = list(range(len(job["tasks"])))
    if job.get("warm_up"):  # Lazy imports are paid once, not per call.
        run(numbers.pop())
    with ExitStack() as stack, ThreadPoolExecutor(job.get("at_once", 1)) as pool:
        _handicap(stack, job)
        start = time.process_time()
        list(pool.map(run, numbers))
        print(time.process_time() - start)


if __name__ == "__main__":
    main()
