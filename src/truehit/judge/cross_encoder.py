"""The judge's last stage: a model that reads both texts together."""

import math
import os
from pathlib import Path

import numpy as np

from truehit.judge.network import Network
from truehit.judge.tokens import PAIR_WINDOW, PairTokens, both_directions

CLEAR_REFUSAL = -1.0
"""Log-odds under which the first direction settles a pair. Most candidates end here, at half the cost."""


def _threads() -> int:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() else min(4, os.cpu_count() or 1)


class CrossEncoder:
    def __init__(self, folder: Path, clear_approval: float | None = None, lasting_floor: float | None = None) -> None:
        self._network = Network(folder, threads=_threads())
        self._clear_approval = math.inf if clear_approval is None else clear_approval
        self._lasting_floor = -math.inf if lasting_floor is None else lasting_floor

    def heads(self, inputs: list[PairTokens]) -> list[list[float]]:
        """The log-odds that each pair is safe and, from a tuned model, that its answer lasts."""
        outputs = self._network.run([tokens.ids for tokens in inputs], [tokens.marks for tokens in inputs])
        return [np.ravel(output).tolist() for output in outputs]

    def one_way(self, inputs: list[PairTokens]) -> list[float]:
        """Pairs under the lasting floor score below 1. They keep their order, which calibration needs."""
        floor = self._lasting_floor
        return [
            min(safe, safe / floor) if lasting and lasting[0] < floor else safe for safe, *lasting in self.heads(inputs)
        ]

    def log_odds(self, pairs: list[tuple[str, str]]) -> list[float | None]:
        """The lower of each pair's two directions, unless the first is clear. None for a pair past the window."""
        directions = [both_directions(self._network.tokenizer, *pair) for pair in pairs]
        undecided = [index for index, (forward, _) in enumerate(directions) if len(forward.ids) <= PAIR_WINDOW]
        scores: dict[int, float] = {}
        for direction in (0, 1):
            outputs = self.one_way([directions[index][direction] for index in undecided])
            for index, output in zip(undecided, outputs, strict=True):
                scores[index] = min(output, scores.get(index, math.inf))
            undecided = [index for index in undecided if CLEAR_REFUSAL <= scores[index] < self._clear_approval]
        return [scores.get(index) for index in range(len(pairs))]
