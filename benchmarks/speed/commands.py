"""The installed package: its size, and each command from start to exit."""

import json
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

import truehit
from benchmarks.speed.inputs import SIZES, distinct_questions, source_code
from benchmarks.speed.peers import LITELLM, environment, megabytes
from benchmarks.speed.table import PAGE, Rows, duration, versus

PROJECT = PAGE.parents[1]


def fastest(command: list[object], runs: int, stdin: Path | None = None) -> float:
    times = []
    for _ in range(runs):
        started = perf_counter()
        given = stdin.read_bytes() if stdin else b""
        subprocess.run(list(map(str, command)), input=given, capture_output=True, check=True)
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


def commands(_: Path) -> Rows:
    yield "Command", "Input", *SIZES
    questions = distinct_questions()
    pairs = [
        json.dumps({"q_new": new, "q_cached": cached, "cached_answer": "Yes.", "label": False}) + "\n"
        for new, cached in zip(questions[::2], questions[1::2], strict=False)
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file = folder / "input.jsonl"

        def row(command: str, lines: list[str], *arguments: object) -> list[str]:
            cells = []
            for size in SIZES.values():
                text = "".join(lines)
                file.write_text(text[: text.index("\n", size - 1) + 1], "utf-8")
                cells.append(duration(fastest(["truehit", *command.split(), *arguments], 1, file)))
            return cells

        yield "`judge`", "pairs", *row("judge", pairs, file, "--json")
        yield "`dataset pairs`", "pairs", *row("dataset pairs", pairs, file, "-o", folder / "records.jsonl")
        yield (
            "`replay --exact-only`",
            "prompts",
            *row("replay --exact-only", [json.dumps(text) + "\n" for text in questions], file),
        )
        yield "`compact noise`", "tool output", *row("compact noise", [source_code()])
        with truehit.Cache(folder, semantic=False) as cache:
            for question in questions[:10_000]:
                cache.put(question, "Yes.")
        for command in ("stats", "purge --all"):
            seconds = fastest(["truehit", *command.split(), "--data-dir", folder], 1)
            yield f"`{command}`", "a store of 10,000 entries", "", "", duration(seconds)
