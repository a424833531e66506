"""The client's CPU time for each verifier call, beside llm-verifier's. Imports and the server are not counted.

python -m benchmarks.verifier_cpu --peer-python PEER_VENV/bin/python
"""

import argparse
import random
import sys
from string import ascii_lowercase

import msgspec
from aiohttp import web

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


def milliseconds_a_call(python: str, package: str, size: int, reply: bytes, tasks: int) -> float:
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
    return 1000 * seconds / (provider.received * tasks / (tasks + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="a Python with llm-verifier 0.3.0")
    parser.add_argument("--tasks", type=int, default=2)
    options = parser.parse_args()
    print("| Trajectory | Reasoning tokens | llm-verifier | truehit | Ratio |\n|---|---|---|---|---|")
    for size in (100, 20_000, 500_000):
        for tokens in (0, 300):
            reply = reply_of(tokens, size)
            theirs = milliseconds_a_call(options.peer_python, "llm_verifier", size, reply, options.tasks)
            ours = milliseconds_a_call(sys.executable, "truehit", size, reply, options.tasks * 2)
            print(f"| {size:,} B | {tokens} | {theirs:.2f} ms | {ours:.2f} ms | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
