"""The client's CPU time for each verifier call, beside llm-verifier's. Imports and the server are not counted."""

import random
import sys
from pathlib import Path
from string import ascii_lowercase

import msgspec
from aiohttp import web

from benchmarks.speed.inputs import SIZES
from benchmarks.speed.peers import environment
from benchmarks.speed.table import Rows, duration, versus
from benchmarks.verifier_client import run_client
from tests.verifier.provider import Provider, chat_reply, graded

CRITERIA = {"Correct": "Is it right?", "Complete": "Is it all there?", "Checked": "Was it tested?"}


def words(rng: random.Random, size: int) -> str:
    vocabulary = ["".join(rng.choices(ascii_lowercase, k=5)) + end for end in '       \n"é' * 20]
    return "".join(rng.choices(vocabulary, k=size // 6))


def reply_of(tokens: int, size: int) -> bytes:
    reasoning = [(" word", {" word": 0.62} | {f" other{n}": 0.02 for n in range(19)})] * tokens
    return msgspec.json.encode(
        chat_reply([*reasoning, *graded("score_A", 0.8), *graded("score_B", 0.6)], size // 2 + 500)
    )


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


def verifier(peers: Path) -> Rows:
    peer = str(environment(peers / "llm-verifier", "llm-verifier==0.3.0") / "bin" / "python")
    yield "Trajectory", "Reasoning tokens", "truehit", "llm-verifier", "Ratio", "Target"
    for name, size in SIZES.items():
        for tokens in (0, 300):
            reply = reply_of(tokens, size)
            theirs = seconds_a_call(peer, "llm_verifier", size, reply, tasks=2)
            ours = seconds_a_call(sys.executable, "truehit", size, reply, tasks=4)
            yield name, str(tokens), duration(ours), duration(theirs), *versus(ours, theirs, at_most=0.5)
