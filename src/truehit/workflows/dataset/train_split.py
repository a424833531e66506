"""Chooses the environment's train pairs from the judge's corpus. The choice does not depend on any embedder."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace

from semantic_cache import Record

from truehit.judge.pairs import Pair
from truehit.judge.training.groups import Group, read_groups

CORPUS_FILES = ("everyday", "finance", "law", "medicine", "software", "support")
SAFE_PER_GROUP = 2
UNSAFE_PER_GROUP = 3

_SEED_CASE_NAMES = {"paraphrase": "exact_paraphrase", "dangling_reference": "multi_turn_ref"}
_WHY_TRICKY = {
    "exact_paraphrase": "The same request in other words",
    "near_miss": "The same topic, another question",
    "homograph": "The same word in another sense",
    "multi_turn_ref": "It leans on an earlier turn",
    "entity_swap": "Another entity",
    "negation": "An opposite or a negation",
    "number_change": "Another number, unit, date or version",
    "role_swap": "Roles or directions are exchanged",
    "constraint_change": "A constraint is added, dropped or changed",
    "time_sensitive": "The answer changes with time",
    "code_change": "Another identifier, flag, operator or path",
    "long_text_edit": "A small change inside a long text",
}


def train_drafts() -> list[Record]:
    """Records without their cosines, in a fixed shuffle, so that any slice mixes domains and cases."""
    groups = [group for group in read_groups("train") if group.id.rpartition("-")[0] in CORPUS_FILES]
    return sorted((draft for group in groups for draft in _drafts(group)), key=lambda draft: _shuffle_key(draft.id))


def _drafts(group: Group) -> Iterator[Record]:
    pairs = sorted(group.pairs(), key=lambda pair: _shuffle_key(pair.q_new + pair.q_cached))
    safe = _choose([pair for pair in pairs if pair.label], SAFE_PER_GROUP)
    unsafe = _choose([pair for pair in pairs if not pair.label], UNSAFE_PER_GROUP)
    for number, pair in enumerate(safe + unsafe, 1):
        case = _SEED_CASE_NAMES.get(pair.case, pair.case)
        draft = Record(
            id=f"{group.id}#{number}",
            case=case,
            q_new=pair.q_new,
            q_cached=pair.q_cached,
            cached_answer=pair.cached_answer,
            cosine=0.0,
            label=bool(pair.label),
            critical=_WHY_TRICKY[case],
        )
        # The corpus lists its plainest wording first, which would make a plain new query a sign of a safe pair.
        flip = pair.label and _shuffle_key(draft.id)[-1] % 2
        yield replace(draft, q_new=draft.q_cached, q_cached=draft.q_new) if flip else draft


def _choose(pairs: list[Pair], count: int) -> list[Pair]:
    """The pair that looks most alike, then others with distinct new queries: so looks do not give the label away."""
    if not pairs:
        return []
    chosen: dict[str, Pair] = {}
    for pair in [max(pairs, key=_word_overlap), *pairs]:
        chosen.setdefault(pair.q_new, pair)
    return list(chosen.values())[:count]


def _word_overlap(pair: Pair) -> float:
    new, cached = (set(re.findall(r"\w+|\S", query.lower())) for query in (pair.q_new, pair.q_cached))
    return len(new & cached) / len(new | cached)


def _shuffle_key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
