"""What a provider would bill for a stream of requests, given a model of its prefix cache."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import msgspec
from cachetools import LRUCache

from truehit.proxy.prompts import Prompt
from truehit.usage import Price, Usage, cost_of, estimate_tokens
from truehit.verifier.prefixes import PrefixRules, SimulatedPrefixCache

_BLOCKS = 60_000  # About 15 MB of prompts.


class Shares(NamedTuple):
    """The parts of a prompt that are read from the provider's cache, and written to it at a charge."""

    read: float
    written: float


class ProviderCache:
    def __init__(self) -> None:
        self._caches: dict[PrefixRules, SimulatedPrefixCache] = {}
        self._spells: LRUCache[Hashable, tuple[float, float]] = LRUCache(10_000)

    def send(self, prompt: Prompt, time: float | None) -> Shares:
        rules, tokens = prompt.rules, estimate_tokens(len(prompt.data)) or 1
        if tokens < rules.min_tokens:
            return Shares(0, 0)
        cache = self._caches.get(rules) or self._caches.setdefault(rules, SimulatedPrefixCache(rules, _BLOCKS))
        scope = (prompt.scope, None if time is None else self._spell(prompt, time))
        read = cache.read(prompt.data, prompt.marks, scope)
        cache.write(prompt.data, prompt.marks, scope)
        marked = estimate_tokens(max(prompt.marks, default=0)) if rules.breakpoints else 0
        return Shares(read / tokens, (marked - read) / tokens if marked >= rules.min_tokens else 0)

    def _spell(self, prompt: Prompt, time: float) -> float:
        """When prompts that open like this one began to come without a pause that empties the cache."""
        opening = hash((prompt.scope, prompt.data[:1024]))
        began, last = self._spells.get(opening, (time, time))
        if time - last > prompt.rules.lifetime_seconds:
            began = time
        self._spells[opening] = began, time
        return began


def billed(recorded: Usage, size: float, shares: Shares, as_recorded: Shares) -> Usage:
    """The usage of a prompt `size` times as long. Cache counts in the log move only by what the model says changed."""
    given = recorded.input_tokens or 0
    read, written = shares
    if given and recorded.cached_input_tokens is not None:
        read += recorded.cached_input_tokens / given - as_recorded.read
        written += (recorded.cache_write_tokens or 0) / given - as_recorded.written
    tokens = round(given * size)
    cached = min(max(round(tokens * read), 0), tokens)
    return Usage(tokens, cached, min(max(round(tokens * written), 0), tokens - cached), recorded.output_tokens or 0)


class Bill(msgspec.Struct):
    """Tokens and dollars, spent or saved."""

    requests: int = 0
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0

    @classmethod
    def of(cls, usage: Usage, model: str, prices: Mapping[str, Price]) -> "Bill":
        counts = usage.input_tokens or 0, usage.cached_input_tokens or 0, usage.output_tokens or 0
        return cls(1, *counts, cost_of(usage, model, prices) or 0.0)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add(self, bill: "Bill", less: "Bill | None" = None) -> None:
        """Count one more request with this bill, or with the difference between two."""
        less = less or Bill()
        self.requests += bill != less
        self.input_tokens += bill.input_tokens - less.input_tokens
        self.cached_input_tokens += bill.cached_input_tokens - less.cached_input_tokens
        self.output_tokens += bill.output_tokens - less.output_tokens
        self.cost += bill.cost - less.cost
