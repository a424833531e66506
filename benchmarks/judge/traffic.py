"""A crowded cache and requests for it, made of the corpus's held-out groups and filled up with other text."""

import random
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import truehit
from truehit.judge.guards import wants_fresh_answer
from truehit.judge.training.groups import Group, Split, read_groups
from truehit.rows import read_rows

OPEN_FILLERS = ("groups.*", "pairs.paws_wiki.dev.*", "pairs.semanticmemo.*")


class Ask(NamedTuple):
    text: str
    group: str
    answer: str | None
    """The answer of the one entry that may be served, or None if there is none."""


def _divide(group: Group) -> tuple[dict[str, str], list[Ask]]:
    """One wording and three near misses are cached. Two other wordings and the other near misses are asked."""
    rng = random.Random(group.id)
    cached, *same = rng.sample(group.same, len(group.same))
    near = [miss.query for miss in rng.sample(group.near, len(group.near))]
    entries = {cached: group.id} | dict.fromkeys(near[:3], f"{group.id} near miss")
    asks = [Ask(text, group.id, None if group.unsafe else group.id) for text in same[:2]]
    return entries, asks + [Ask(text, group.id, None) for text in near[3:]]


def asks(split: Split) -> list[Ask]:
    return [ask for group in read_groups(split) for ask in _divide(group)[1]]


def open_texts(data: Path) -> Iterator[str]:
    for path in (path for pattern in OPEN_FILLERS for path in sorted(data.glob(pattern))):
        for row in read_rows(path):
            yield from (row.fields[name] for name in ("text", "a", "b") if name in row.fields)


def entries(size: int, data: Path | None) -> dict[str, str]:
    """Question to answer. The held-out groups come first, then the rest of the corpus, then the sets in `data`."""
    held_out = [_divide(group)[0] for split in ("tuning", "test") for group in read_groups(split)]
    groups = [group for group in read_groups("train") if not group.mined]  # Mined groups repeat common questions.
    training = [text for group in groups for text in (*group.same, *(miss.query for miss in group.near))]
    random.Random(0).shuffle(training)
    found = {text: answer for part in held_out for text, answer in part.items()}
    for text in chain(training, open_texts(data) if data else ()):
        found.setdefault(text, "filler")
    stored = dict(islice(((text, answer) for text, answer in found.items() if not wants_fresh_answer(text)), size))
    if len(stored) < size:
        raise SystemExit(f"there are only {len(stored):,} texts for {size:,} entries: give --data, or a smaller size")
    return stored


def fill(folder: Path, questions: dict[str, str]) -> None:
    """What an earlier run left in the folder is kept, as embedding 100,000 texts takes minutes."""
    with truehit.Cache(folder, threshold=1) as cache:
        for question, answer in questions.items():
            if not cache.get(question, exact_only=True):
                cache.put(question, answer)
