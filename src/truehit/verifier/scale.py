"""The 20-letter scale, and how a reward is read from the logprobs at a letter."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from truehit.verifier.backends import Reply

LETTERS = "ABCDEFGHIJKLMNOPQRST"
GRANULARITY = len(LETTERS)
MIN_COVERAGE = 0.01
"""With less probability than this on all letters together, the model was not giving a score."""

_SPELLING = re.compile(r"\s*([A-Ta-t])\s*(?:<.*)?", re.DOTALL)
_THINKING = re.compile(r"<(/?)think(?:ing)?>")


class Score(NamedTuple):
    reward: float
    letter: str
    """The likeliest."""


def read_tags(reply: Reply, tags: Sequence[str]) -> list[float] | None:
    """The reward at the last use of each tag, or None unless a finished reply has them all."""
    text = "".join(reply.pieces)
    start = answer_start(text)
    if not reply.complete or start is None:
        return None
    rewards = []
    for tag in tags:
        uses = list(re.compile(rf"<{tag}>([^<]*)</{tag}>").finditer(text, start))
        if not uses or not _SPELLING.fullmatch(uses[-1][1]) or not (score := _score_at(reply, uses[-1].start(1))):
            return None
        rewards.append(score.reward)
    return rewards


def read_continuation(reply: Reply) -> Score | None:
    """The score with which the model went on from an opening tag."""
    # A server that ignores the prefill starts a new reply, and the "I" or "A" that could open it is no score.
    if text := "".join(reply.pieces).strip():
        return _score_at(reply, 0) if _SPELLING.fullmatch(text) else None
    return _score_at(reply, 0, min_coverage=0.5)


def answer_start(text: str) -> int | None:
    """Where the text after any thinking begins, or None if the thinking never ends."""
    marks = list(_THINKING.finditer(text))
    if not marks:
        return 0
    return marks[-1].end() if marks[-1][1] else None


def piece_at(reply: Reply, offset: int) -> tuple[int, str]:
    """The index of the piece that holds a character of the reply, and that piece's text before the character."""
    ends = list(accumulate(map(len, reply.pieces)))
    index = bisect_right(ends, offset)
    return index, reply.pieces[index][: offset - (ends[index - 1] if index else 0)]


def _score_at(reply: Reply, offset: int, min_coverage: float = MIN_COVERAGE) -> Score | None:
    """The expectation over every way to spell a letter from `offset` on."""
    if offset >= sum(map(len, reply.pieces)):
        return None
    first, lead = piece_at(reply, offset)
    odds: dict[str, float] = defaultdict(float)
    reach = 1.0
    for index in range(first, len(reply.pieces)):
        token = reply.token(index)
        for text, probability in token.choices:
            # One token can hold the end of the tag too, as in ">A".
            if text.startswith(lead) and (spelling := _SPELLING.fullmatch(text, len(lead))):
                odds[spelling[1].upper()] += reach * probability
        if token.text[len(lead) :].strip():
            break
        # A bare space was sampled, so the letters after it share its probability.
        reach, lead = reach * token.probability, ""
    coverage = sum(odds.values())
    if coverage < min_coverage:
        return None
    reward = sum(share * (1 - LETTERS.index(letter) / (GRANULARITY - 1)) for letter, share in odds.items()) / coverage
    return Score(reward, max(odds, key=odds.__getitem__))
