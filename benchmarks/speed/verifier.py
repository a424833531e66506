"""The verifier beside llm-verifier: the client's CPU time for each call, and each command from start to exit."""

import json
import os
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase

import msgspec
from aiohttp import web

from benchmarks.speed.commands import fastest
from benchmarks.speed.inputs import SIZES
from benchmarks.speed.peers import environment
from benchmarks.speed.table import Rows, duration, versus
from benchmarks.verifier_client import ONE_REQUEST_A_SCORE, run_client
from tests.verifier.provider import Provider, chat_reply, graded

CRITERIA = {"Correct": "Is it right?", "Complete": "Is it all there?", "Checked": "Was it tested?"}


def words(rng: random.Random, size: int) -> str:
    vocabulary = ["".join(rng.choices(ascii_lowercase, k=5)) + end for end in '       \n"é' * 20]
    return "".join(rng.choices(vocabulary, k=size // 6))


def reply_of(tokens: int, size: int, more: Sequence[object] = ()) -> bytes:
    reasoning = [(" word", {" word": 0.62} | {f" other{n}": 0.02 for n in range(19)})] * tokens
    grades = [*graded("score_A", 0.8), *graded("score_B", 0.6), *more]
    return msgspec.json.encode(chat_reply([*reasoning, *grades], size // 2 + 500))


def seconds_a_call(python: str, package: str, size: int, reply: bytes, tasks: int) -> float:
    rng = random.Random(size)
    job = {
        "package": package,
        "tasks": [[words(rng, 300), [words(rng, size) for _ in range(5)]] for _ in range(tasks + 1)],
        "options": {"criteria": CRITERIA, "n_evaluations": 2, "model": "fake"},
        "warm_up": True,
    }
    provider = Provider(lambda _: web.Response(body=reply, content_type="application/json"), keep_requests=False)
    with provider.serving():
        seconds = run_client(python, provider.url, job)
    # Every task gets the same grades, and so takes as many calls as the warm-up did.
    return seconds / (provider.received * tasks / (tasks + 1))


def peer_python(peers: Path) -> str:
    return str(environment(peers / "llm-verifier", "llm-verifier==0.3.0") / "bin" / "python")


def verifier(peers: Path) -> Rows:
    peer = peer_python(peers)
    yield "Trajectory", "Reasoning tokens", "truehit", "llm-verifier", "Ratio", "Target"
    for name, size in SIZES.items():
        for tokens in (0, 300):
            reply = reply_of(tokens, size)
            theirs = seconds_a_call(peer, "llm_verifier", size, reply, tasks=2)
            ours = seconds_a_call(sys.executable, "truehit", size, reply, tasks=4)
            yield name, str(tokens), duration(ours), duration(theirs), *versus(ours, theirs, at_most=0.5)


def write_runs(folder: Path, size: int) -> None:
    rng = random.Random(size)
    runs = [words(rng, size).replace("\n\n", "\n") for _ in range(5)]  # With no blank line, a run is one step.
    for name, run in zip("abcde", runs, strict=True):
        (folder / name).write_text(run, "utf-8")
    rows = ({"problem": "Fix it.", "trajectory": run, "reward": number % 2} for number, run in enumerate(runs))
    (folder / "runs.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    three = "".join(f"### {name}\n{question}\n" for name, question in CRITERIA.items())
    for name, more in (("three.md", ""), ("criteria.md", words(rng, size))):
        (folder / name).write_text(f"## Criteria\n{three}{more}", "utf-8")


def verifier_commands(peers: Path) -> Rows:
    """The peer has no command but `criteria`, so it runs the shortest script that does the same."""
    script = "import llm_verifier as v; runs = [open(name, encoding='utf-8').read() for name in 'abcde']; v."
    runs = {
        "select a b c d e --problem Fix --criteria three.md --n-evaluations 2": [
            "-c",
            script + "select('Fix', runs, criteria='three.md', n_evaluations=2, model='fake', on_error='raise')",
        ],
        "track a --problem Fix": ["-c", script + "track('Fix', runs[0].split('\\n\\n'), model='fake')"],
        "criteria criteria.md": ["-m", "llm_verifier", "criteria.md"],
        "bench jsonl --data runs.jsonl --dry-run": [],
    }
    yield "Command", *SIZES
    peer, reply = peer_python(peers), reply_of(0, 10**7, [*graded("after_step_1", 0.5), *graded("c1", 0.5)])
    provider = Provider(lambda _: web.Response(body=reply, content_type="application/json"), keep_requests=False)
    with provider.serving(), tempfile.TemporaryDirectory() as folder:

        def timed(command: list[str], suffix: str = "") -> str:
            variables = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": provider.url + suffix}
            return duration(fastest(command, 2, cwd=folder, env=variables))

        for ours, theirs in runs.items():
            cells = []
            for size in SIZES.values():
                write_runs(Path(folder), size)
                cells.append(timed(["truehit", *ours.split()]))
                cells[-1] += f" / {timed([peer, *theirs], ONE_REQUEST_A_SCORE)}" if theirs else ""
            yield f"`{ours.split()[0]}`", *cells
