"""What a store holds. A record's fields are the columns of its table."""

from collections import Counter
from time import time
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple, replace

from truehit.cache.settings import Duration
from truehit.usage import Usage
from truehit.usage.counts import known_sum

# An entry's row, its index rows and its vector, beyond its texts.
_ROW_OVERHEAD_BYTES = 500
_VECTOR_OVERHEAD_BYTES = 1_000


class Entry(msgspec.Struct, frozen=True, gc=False):
    key: bytes
    id: str
    partition: bytes
    tenant: bytes
    namespace: str
    model: str
    protocol: str
    created: float
    usage: Usage
    question: str | None
    """Set only where the entry may be served for a paraphrase."""
    reply: bytes
    """The provider's JSON reply; a stream is stored in the same form."""

    @property
    def size(self) -> int:
        question_size = len(self.question.encode()) + _VECTOR_OVERHEAD_BYTES if self.question else 0
        return len(self.reply) + question_size + _ROW_OVERHEAD_BYTES


class Decision(msgspec.Struct, gc=False):
    """What the judge said of a new question and a cached one, and what came of it."""

    id: str
    kind: Literal["served", "refused", "sample", "probe"]
    """Samples and probes are random draws for the audit: of served hits, and of hits that the budget held back."""
    key: bytes
    """The exact key of the new question's request."""
    entry_key: bytes
    entry_id: str
    tenant: bytes
    namespace: str
    model: str
    created: float
    q_new: str
    q_cached: str
    cached_answer: str
    cosine: float
    probability: float
    reason: str
    judge: str
    """The version of the judge that gave `probability`."""
    shadow: bool = False
    fresh_answer: str | None = None
    label: bool | None = None
    """True where the cached answer was right for the new question."""
    labelled_by: str | None = None

    @property
    def size(self) -> int:
        texts = (self.q_new, self.q_cached, self.cached_answer, self.fresh_answer or "")
        return sum(len(text.encode()) for text in texts) + _ROW_OVERHEAD_BYTES


class Embedding(msgspec.Struct, frozen=True, gc=False):
    entry_key: bytes
    embedder: str
    space: bytes
    """A hash of the partition and the embedder, so that a search never mixes vectors."""
    vector: bytes | None
    """Little-endian float16. None marks a question that the embedder cannot take."""


class Purge(msgspec.Struct, frozen=True, tag="purge"):
    """Removes the entries that match every given field."""

    before: float
    namespace: str | None = None
    model: str | None = None
    id: str | None = None

    @classmethod
    def now(cls, namespace: str | None, model: str | None, older_than: object, id: str | None) -> "Purge":
        return cls(time() - (0 if older_than is None else Duration.parse(older_than)), namespace, model, id)

    def covers(self, record: Entry | Decision) -> bool:
        return (
            record.created <= self.before
            and self.namespace in (None, record.namespace)
            and self.model in (None, record.model)
            and self.id in (None, record.id if isinstance(record, Entry) else record.entry_id)
        )


class Replacement(msgspec.Struct, frozen=True, tag="replacement"):
    key: bytes
    old_id: str


class Block(msgspec.Struct, frozen=True, tag="block"):
    """A pair of questions that was marked wrong, or whose mark was taken back."""

    pair: bytes
    blocked: bool = True


Notice = Purge | Replacement | Block
"""A change that every worker must apply to what it holds in memory."""


class Account(msgspec.Struct, frozen=True, gc=False):
    """Names one row of the ledger."""

    period: int
    model: str
    outcome: str
    reason: str
    estimated: bool
    priced: bool


class Tally(msgspec.Struct, frozen=True, gc=False):
    requests: int = 0
    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    input_with_known_cache: int = 0
    """The input of the requests whose provider said how much of it was cached."""
    cost: float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        sums: Any = map(known_sum, astuple(self), astuple(other))
        return Tally(*sums)


class Page(msgspec.Struct):
    """Additions to the ledger."""

    tallies: dict[Account, Tally] = {}
    latency: Counter[tuple[int, str, int]] = msgspec.field(default_factory=Counter)
    """Requests by period, outcome and latency bucket."""


class Batch(msgspec.Struct):
    """Writes that go to the store in one transaction."""

    entries: dict[bytes, Entry] = {}
    embeddings: dict[bytes, list[Embedding]] = {}
    """By space."""
    decisions: dict[str, Decision] = {}
    quoted_from: dict[str, float] = {}
    """For each decision, when its entry was created."""
    size: int = 0

    def __bool__(self) -> bool:
        return bool(self.entries or self.embeddings or self.decisions)

    def without(self, purge: Purge) -> "Batch":
        """A decision goes with the entry that it quotes, though it may be too young for the purge itself."""
        entries = {key: entry for key, entry in self.entries.items() if not purge.covers(entry)}
        decisions = {
            name: decision
            for name, decision in self.decisions.items()
            if not purge.covers(replace(decision, created=self.quoted_from.get(name, decision.created)))
        }
        return replace(self, entries=entries, decisions=decisions)

    def extend(self, later: "Batch") -> None:
        self.entries.update(later.entries)
        self.decisions.update(later.decisions)
        self.quoted_from.update(later.quoted_from)
        for space, embeddings in later.embeddings.items():
            self.embeddings.setdefault(space, []).extend(embeddings)
        self.size += later.size
