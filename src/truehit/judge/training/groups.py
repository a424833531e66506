"""The corpus that comes with truehit: model-written, model-labelled groups of questions."""

import hashlib
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import combinations
from pathlib import Path
from typing import Literal

import msgspec

from truehit.judge.pairs import Pair

CORPUS = Path(__file__).with_name("corpus")
NEIGHBOURS = Path(__file__).with_name("neighbours.jsonl")
"""Close questions from different groups of the train split, labelled pair by pair."""
Split = Literal["train", "tuning", "calibration", "test"]
"""Mistakes are studied and options chosen on `tuning`, so that the threshold is set on pairs that shaped nothing."""


class NearMiss(msgspec.Struct, frozen=True):
    case: str
    query: str


class Group(msgspec.Struct, frozen=True):
    id: str
    domain: str
    same: list[str]
    """Wordings of one request."""
    answer: str
    near: list[NearMiss]
    """Close questions that need another answer."""
    unsafe: str | None = None
    """Set to a case if even the same wording must not be served: the request is about the present, or a follow-up."""

    @property
    def mined(self) -> bool:
        """Written against a model's mistakes."""
        return self.id.startswith("mined")

    @property
    def split(self) -> Split:
        """Fixed by the id, so adding groups moves none. Mined groups only train."""
        if self.mined:
            return "train"
        if self.id.startswith("calibration"):
            return "calibration"
        share = hashlib.sha256(self.id.encode()).digest()[0] / 256
        return "test" if share < 0.1 else "tuning" if share < 0.25 else "train"

    def pairs(self) -> Iterator[Pair]:
        """Each wording against each other wording and each near miss. Two near misses may agree, so they never pair."""
        for first, second in combinations(self.same, 2):
            yield Pair(first, second, not self.unsafe, self.unsafe or "paraphrase", self.id, self.answer)
        for near in self.near:
            for wording in self.same:
                yield Pair(near.query, wording, False, near.case, self.id, self.answer)


def read_groups(split: Split | None = None) -> list[Group]:
    decoder = msgspec.json.Decoder(Group)
    groups = (group for path in sorted(CORPUS.glob("*.jsonl")) for group in decoder.decode_lines(path.read_bytes()))
    return [group for group in groups if split in (None, group.split)]


def overlap(first: str, second: str) -> float:
    """The share of words that two texts have in common, in order."""
    words = [re.findall(r"\w+", text.lower()) for text in (first, second)]
    return SequenceMatcher(None, words[0], words[1], autojunk=False).ratio()


def offered_pairs(split: Split) -> Iterator[Pair]:
    """Pairs to calibrate and test on: each query once, against the cached wording that is closest to it.

    That is what a cache offers its judge. Using each query once also keeps one mistake from counting five times.
    """
    for group in read_groups(split):
        case, answer = group.unsafe or "paraphrase", group.answer
        for number, wording in enumerate(group.same[1:], 1):
            yield Pair(wording, _closest(wording, group.same[:number]), not group.unsafe, case, group.id, answer)
        for near in group.near:
            yield Pair(near.query, _closest(near.query, group.same), False, near.case, group.id, answer)


def _closest(query: str, wordings: list[str]) -> str:
    return max(wordings, key=lambda wording: overlap(query, wording))
