"""Training pairs, and how often each is drawn."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from truehit.errors import InputError
from truehit.judge.embedder import LocalEmbedder
from truehit.judge.pairs import Pair
from truehit.judge.tokens import is_readable
from truehit.judge.training.groups import NEIGHBOURS, Group, overlap
from truehit.rows import read_rows

_FLEETING = ("time_sensitive", "dangling_reference")
_NEIGHBOUR_GROUPS = 4000
_FLOOR_MARGIN = 0.05
_OPENINGS = (
    "Hi, ",
    "Hey, ",
    "Quick question: ",
    "Hello! ",
    "Sorry if this is basic, but ",
    "I was wondering, ",
    "ok so ",
)
_CLOSINGS = (" Thanks!", " Thank you.", " Thanks in advance.", " Any help is appreciated.", " pls", " thx")


class Example(NamedTuple):
    first: str
    second: str
    safe: bool
    weight: float = 1.0
    lasting: bool | None = None
    """False if a text is about the present moment or leans on an earlier turn; None if that is not known."""


def with_total(examples: Iterable[Example], total: float) -> list[Example]:
    """The examples, with their weights scaled to add up to `total`."""
    examples = list(examples)
    scale = total / (sum(example.weight for example in examples) or 1)
    return [example._replace(weight=example.weight * scale) for example in examples]


def mixture(groups: list[Group], own: list[Pair], open_sets: Sequence[Path], embedder: LocalEmbedder) -> list[Example]:
    """All that a run learns from. The corpus stays the larger part, so that a user's pairs add to what is known."""
    open_files = [file for path in open_sets for file in (_training_files(path) if path.is_dir() else [path])]
    examples = [example for path in open_files for example in with_total(open_examples(path), 0.06 / len(open_files))]
    labelled = (Example(pair.q_new, pair.q_cached, bool(pair.label), lasting=pair.label or None) for pair in own)
    examples += with_total(labelled, min(0.8, len(own) / 500))
    some = groups[:: len(groups) // _NEIGHBOUR_GROUPS + 1]
    examples += with_total(group_examples(groups), 0.85) + with_total(open_examples(NEIGHBOURS), 0.15)
    examples += with_total(neighbour_examples(some, embedder), 0.03)
    return [example for example in examples if is_readable(example.first) and is_readable(example.second)]


def group_examples(groups: list[Group]) -> Iterator[Example]:
    """Light edits are few among a group's pairs and common in a cache, so they weigh more, on both sides."""
    for group in groups:
        for pair in group.pairs():
            light = overlap(pair.q_new, pair.q_cached) >= 0.6
            weight = 3.0 if group.unsafe else (5.0 if light else 1.2) if pair.label else (3.5 if light else 0.8)
            yield Example(pair.q_new, pair.q_cached, bool(pair.label), weight, pair.case not in _FLEETING)
        for near in group.near:  # Seen only in unsafe pairs, a near miss could be refused for its own wording.
            lasting = near.case not in _FLEETING
            yield Example(near.query, near.query, lasting, 0.1 if lasting else 1.5, lasting)
        # Were only follow-ups paired with themselves, any two texts that are alike would pass for one.
        lasting = not group.unsafe
        yield from (Example(wording, wording, lasting, 1.0, lasting) for wording in group.same)


def neighbour_examples(groups: list[Group], embedder: LocalEmbedder) -> Iterator[Example]:
    """Questions from other groups that retrieval would offer. The closest may be true repeats, and are left out."""
    texts = [(number, text) for number, group in enumerate(groups) for text in group.same[::2]]
    embedded = zip(texts, embedder.embed([text for _, text in texts]), strict=True)
    texts, vectors = map(list, zip(*((text, vector) for text, vector in embedded if vector is not None), strict=True))
    matrix, owners = np.stack(vectors), np.array([number for number, _ in texts])
    for number in np.unique(owners):
        own = np.flatnonzero(owners == number)
        cosines = np.where(owners == number, -1, matrix[own] @ matrix.T)
        repeats = np.isin(owners, owners[cosines.max(axis=0) > 0.72])
        for index, nearest in zip(own, np.where(repeats, -1, cosines).argmax(axis=1), strict=True):
            if owners[nearest] != number:
                yield Example(texts[index][1], texts[nearest][1], False)


def within_reach(embedder: LocalEmbedder, retrieval_floor: float, example: Example) -> bool:
    first, second = embedder.embed([example.first, example.second])
    return first is not None and second is not None and float(first @ second) >= retrieval_floor - _FLOOR_MARGIN


def _training_files(folder: Path) -> list[Path]:
    """In a folder, only files that are named as training data are read, so that its test sets stay test sets."""
    if files := sorted(folder.glob("*.train.json*")):
        return files
    raise InputError(f"{folder} has no file named like NAME.train.jsonl. Name its training files one by one")


def open_examples(path: Path) -> list[Example]:
    """Read an open data set: rows of {a, b, same}, of {text, group, family} or of {text, standalone}."""
    examples: list[Example] = []
    families: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in read_rows(path):
        match row.fields:
            case {"a": str(first), "b": str(second), "same": bool(same)}:
                examples.append(Example(first, second, same, lasting=same or None))
            case {"text": str(text), "standalone": bool(standalone)}:
                if not standalone:
                    examples.append(Example(text, text, False, lasting=False))
                    if rewrite := row.fields.get("rewrite"):
                        examples.append(Example(rewrite, rewrite, True, lasting=True))
            case {"text": str(text), "group": str(group)}:
                families[str(row.fields.get("family"))][group].append(text)
            case _:
                raise row.error("expected JSON with a, b and same; text and group; or text and standalone")
    rng = random.Random(0)
    for family in families.values():
        for texts in family.values():
            sample = rng.sample(texts, min(3, len(texts)))
            examples += (Example(first, second, True) for first, second in combinations(sample, 2))
            if len(texts) > 1 and (others := [other for other in family.values() if other is not texts]):
                examples += (Example(text, rng.choice(rng.choice(others)), False) for text in sample)
    if not examples:
        raise InputError(f"{path} holds no pairs")
    return examples


def _differ_in_a_capital(first: str, second: str) -> bool:
    ours, theirs = (set(re.findall(r"(?<= )\w+", text)) for text in (first, second))
    return any(word.lower() in other - own for own, other in ((ours, theirs), (theirs, ours)) for word in own - other)


def _restyled(text: str, rng: random.Random, keep_capitals: bool) -> str:
    chance = rng.random()
    if chance < 0.06 and not keep_capitals and not re.search(r"[`=_(/-]", text):
        return text.lower().rstrip("?.")
    if chance < 0.09:
        return rng.choice(_OPENINGS) + text
    if chance < 0.11:
        return text + rng.choice(_CLOSINGS)
    if chance < 0.14 and (words := list(re.finditer(r"(?<= )[a-z]{6,}(?= )", text))):
        word = rng.choice(words)
        at = rng.randrange(word.start() + 2, word.end() - 1)
        return text[:at] + text[at + 1] + text[at] + text[at + 2 :]
    if chance < 0.30:
        return text[0].upper() + text[1:]
    return text


def restyled(example: Example, rng: random.Random) -> tuple[str, str]:
    """The pair with chance changes of case, greetings and typos, so that none of them can tell its label."""
    # In lower case, a question on Turkey would be one on turkey, and its label would be false.
    keep_capitals = not example.safe and _differ_in_a_capital(example.first, example.second)
    first, second = (_restyled(text, rng, keep_capitals) for text in (example.first, example.second))
    while first == second and rng.random() < 0.9:
        second = _restyled(second, rng, keep_capitals)
    return first, second
