"""The installed package: its size, and each command from start to exit."""

import asyncio
import json
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from semantic_cache import load_records

from benchmarks.proof.traffic import fill
from benchmarks.speed.inputs import SIZES, distinct_questions, source_code
from benchmarks.speed.peers import LITELLM, environment, megabytes
from benchmarks.speed.table import PAGE, Rows, duration, versus
from truehit.cache.settings import CacheSettings
from truehit.cache.stores import store_for

PROJECT = PAGE.parents[1]


def fastest(command: Sequence[object], runs: int = 1, stdin: str = "", **options: Any) -> float:
    times = []
    for _ in range(runs):
        started = perf_counter()
        subprocess.run(list(map(str, command)), input=stdin.encode(), capture_output=True, check=True, **options)
        times.append(perf_counter() - started)
    return min(times)


def install(peers: Path) -> Rows:
    yield "Figure", "truehit", "Peer", "Ratio", "Target"
    with tempfile.TemporaryDirectory() as folder:
        installed = environment(Path(folder) / "venv", str(PROJECT))
        ours, theirs = megabytes(installed), megabytes(environment(peers / "litellm", LITELLM))
        yield "Default install", f"{ours:.0f} MB", f"LiteLLM, {theirs:.0f} MB", *versus(ours, theirs, at_most=0.5)
        ours = fastest([installed / "bin" / "truehit", "--help"], 15)
        theirs = fastest([installed / "bin" / "python", "-c", "import typer"], 15)
    yield "`truehit --help`", duration(ours), f"`import typer`, {duration(theirs)}", *versus(ours, theirs, at_most=3)


def first_lines(lines: Iterable[str], size: int) -> str:
    text = "".join(lines)
    return text[: text.index("\n", size - 1) + 1]


def file_commands(_: Path) -> Rows:
    yield "Command", "Input", *SIZES
    questions = distinct_questions()
    pairs = [
        json.dumps({"q_new": new, "q_cached": cached, "cached_answer": "Yes.", "label": False}) + "\n"
        for new, cached in zip(questions[::2], questions[1::2], strict=False)
    ]
    records = [json.dumps(record.to_json()) + "\n" for record in load_records(split="train")]
    prompts = [json.dumps(text) + "\n" for text in questions]
    runs = {
        "judge input.jsonl --json": ("pairs", pairs),
        "calibrate input.jsonl --max-wrong-rate 0.96": ("pairs", pairs),
        "dataset pairs input.jsonl -o records.jsonl": ("pairs", pairs),
        "dataset validate input.jsonl": ("records", records),
        "eval --seed-path input.jsonl": ("records", records),
        "replay --exact-only input.jsonl": ("prompts", prompts),
        "compact noise": ("tool output", [source_code()]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for command, (kind, lines) in runs.items():
            cells = []
            for size in SIZES.values():
                Path(folder, "input.jsonl").write_text(text := first_lines(lines, size), "utf-8")
                cells.append(duration(fastest(["truehit", *command.split()], stdin=text, cwd=folder)))
            yield f"`{command.partition(' input')[0].removesuffix(' --seed-path')}`", kind, *cells


def other_commands(_: Path) -> Rows:
    async def simulate(folder: str) -> None:
        async with store_for(CacheSettings(data_dir=Path(folder))) as store:
            await fill(store, requests=500_000)

    yield "Command", "Input", "Time"
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(simulate(folder))
        for command in ("stats", "export", "purge --all"):
            seconds = fastest(["truehit", *command.split(), "--data-dir", folder])
            yield f"`{command}`", "a store after 500,000 simulated requests", duration(seconds)
    yield "`demo`", "", duration(fastest(["truehit", "demo"]))
