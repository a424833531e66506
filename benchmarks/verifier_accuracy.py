"""How often each schedule picks a passing run, on simulated tasks that have both passing and failing runs.

    python -m benchmarks.verifier_accuracy --peer-python PEER_VENV/bin/python

The peer's own tournament code runs here, with its ring pass counted and no pair scored twice, which is its best case.
"""

import argparse
import random
import runpy
import subprocess
from typing import Any

import numpy as np

from benchmarks.verifier_noise import CRITERIA, MODELS, draw_grades
from truehit.verifier.adaptive import adaptive_schedule


def ours(grades: np.ndarray, sizes: list[int], repeats: int, seed: int) -> tuple[int, int]:
    schedule = adaptive_schedule(sizes, repeats, seed)
    matches, played = next(schedule), 0
    while True:
        played += len(matches)
        try:
            matches = schedule.send({match: tuple(grades[match]) for match in matches})
        except StopIteration as end:
            return int(np.argmax(end.value)), played * CRITERIA


def peers(tournament: dict[str, Any], grades: np.ndarray, repeats: int, seed: int) -> tuple[int, int]:
    asked = set()

    def score(a: int, b: int) -> np.ndarray:
        asked.add((a, b))
        return np.mean([grades[b, a, turn, ::-1] if turn % 2 else grades[a, b, turn] for turn in range(repeats)], 0)

    ring = tournament["ring_cycle"](len(grades), random.Random(seed))
    return tournament["select_best"](len(grades), ring, 2, score)[0], len(asked) * repeats * CRITERIA


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="a Python with llm-verifier 0.3.0")
    parser.add_argument("--tasks", type=int, default=10_000, help="per noise model")
    parser.add_argument("--candidates", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    locate = "import llm_verifier.pivot_tournament as module; print(module.__file__)"
    tournament = runpy.run_path(subprocess.check_output([options.peer_python, "-c", locate], text=True).strip())

    print("| Noise | Random pick | llm-verifier | truehit | Difference ± s.e. | Calls, peer | Calls, truehit |")
    print("|---|---|---|---|---|---|---|")
    for number, (name, noise) in enumerate(MODELS.items()):
        rng, rows = np.random.default_rng([options.seed, number]), []
        for seed in range(options.tasks):
            passed = rng.permutation(options.candidates) < rng.integers(1, options.candidates)
            grades = draw_grades(noise, passed, rng).mean(axis=3)
            sizes = rng.lognormal(11.5, 0.5, options.candidates).astype(int).tolist()
            their_pick, their_calls = peers(tournament, grades, options.repeats, seed)
            our_pick, our_calls = ours(grades, sizes, options.repeats, seed)
            rows.append([passed.mean(), passed[their_pick], passed[our_pick], their_calls, our_calls])
        table = np.array(rows)
        chance, theirs, mine, their_calls, our_calls = table.mean(axis=0)
        error = (table[:, 2] - table[:, 1]).std(ddof=1) / len(table) ** 0.5
        print(
            f"| {name} | {chance:.1%} | {theirs:.1%} | {mine:.1%} | {100 * (mine - theirs):+.1f} ± {100 * error:.1f} "
            f"| {their_calls:.1f} | {our_calls:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
