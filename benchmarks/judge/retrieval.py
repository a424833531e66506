"""Chooses the retrieval floor and the number of candidates, on the tuning split in a cache of 10,000 entries.

python -m benchmarks.judge.retrieval
"""

from functools import cache
from pathlib import Path

import numpy as np
import typer

from benchmarks.judge.traffic import asks, entries
from truehit.judge.cascade import MODEL_REASON, Judge, Verdict
from truehit.judge.embedder import LocalEmbedder


def main(judge_dir: Path | None = None) -> None:
    judge, embedder = Judge.load(judge_dir), LocalEmbedder.load()
    stored, requests = entries(10_000, None), asks("tuning")
    questions = list(stored)
    cosines = np.stack(embedder.embed([ask.text for ask in requests])) @ np.stack(embedder.embed(questions)).T
    nearest = np.argsort(-cosines)[:, :8]

    @cache
    def verdict(new: str, cached: str) -> Verdict:
        return judge.judge([(new, cached)])[0]

    print("| Floor | Candidates | Answerable requests served | Wrong serves | Model verdicts a request |")
    print("|---|---|---|---|---|")
    for floor, count in [(0.5, 1), (0.5, 2), (0.5, 3), (0.5, 4), (0.5, 6), (0.6, 3), (0.4, 3), (0.3, 3), (0.4, 4)]:
        right = wrong = calls = 0
        for ask, row, order in zip(requests, cosines, nearest, strict=True):
            for question in (questions[index] for index in order[:count] if row[index] >= floor):
                calls += verdict(ask.text, question).reason == MODEL_REASON
                if verdict(ask.text, question).probability >= judge.threshold:
                    right += stored[question] == ask.answer
                    wrong += stored[question] != ask.answer
                    break
        answerable = sum(ask.answer is not None for ask in requests)
        print(
            f"| {floor} | {count} | {right / answerable:.1%} | {wrong}/{len(requests)} | {calls / len(requests):.2f} |"
        )


if __name__ == "__main__":
    typer.run(main)
