"""Counts every request's tokens and latency in memory, and writes the sums to the store."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping
from time import monotonic, time

from truehit.cache.records import Account, Page, Tally
from truehit.cache.stores import Store
from truehit.usage import Price, Usage, cost_of

PERIOD_SECONDS = 300
NO_USAGE = Usage()
# Long-prompt prices start at multiples of this, so requests within one band share a price per token.
_PRICE_BAND_TOKENS = 8_000
_LATENCY_BUCKETS_PER_DOUBLING = 4
_BUSY_REQUESTS, _BUSY_SECONDS = 50, 0.7


class Ledger:
    """The outcomes that it knows are listed in report.py."""

    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._requests: Counter[tuple[str, str, str, Usage]] = Counter()
        self._latency: Counter[tuple[str, int]] = Counter()
        self._unsaved = Page()
        self._saving = asyncio.Lock()
        self._summed = monotonic()

    @property
    def is_due(self) -> bool:
        """Under load the sums wait a little: pricing them at every turn would cost a tenth of the throughput."""
        return self._latency.total() < _BUSY_REQUESTS or monotonic() - self._summed >= _BUSY_SECONDS

    def record(self, model: str, outcome: str, reason: str, usage: Usage, seconds: float | None = None) -> None:
        self._requests[model, outcome, reason, usage] += 1
        if seconds is not None:
            self._latency[outcome, int(math.log2(seconds * 1e6 + 1) * _LATENCY_BUCKETS_PER_DOUBLING)] += 1

    async def sum_up(self) -> None:
        """Fold the requests recorded so far into rows, which stay few however long the store is away."""
        async with self._saving:
            if not self._requests:
                return
            requests, latency, self._requests, self._latency = self._requests, self._latency, Counter(), Counter()
            self._summed = monotonic()
            period = int(time() // PERIOD_SECONDS * PERIOD_SECONDS)
            self._unsaved.latency.update({(period, *labels): count for labels, count in latency.items()})
            await asyncio.to_thread(self._price, period, requests)

    async def save(self, store: Store) -> None:
        await self.sum_up()
        async with self._saving:
            if self._unsaved.tallies:
                await store.add_to_ledger(self._unsaved)
                self._unsaved = Page()

    def _price(self, period: int, recorded: Counter[tuple[str, str, str, Usage]]) -> None:
        bands: dict[tuple[str, str, str, int, bool, bool], tuple[int, Usage]] = {}
        for (model, outcome, reason, usage), requests in recorded.items():
            band = ((usage.input_tokens or 0) - 1) // _PRICE_BAND_TOKENS
            key = (model, outcome, reason, band, usage.estimated, usage.cached_input_tokens is None)
            earlier, total = bands.get(key, (0, NO_USAGE))
            bands[key] = (earlier + requests, total + usage * requests)
        tallies = self._unsaved.tallies
        for (model, outcome, reason, *_), (requests, total) in bands.items():
            cost = 0.0 if total == NO_USAGE else cost_of(total, model, self._prices, requests=requests)
            with_known_cache = 0 if total.cached_input_tokens is None else total.input_tokens or 0
            account = Account(period, model, outcome, reason, total.estimated, priced=cost is not None)
            tallies[account] = tallies.get(account, Tally()) + Tally(
                requests, *total.counts, with_known_cache, cost or 0.0
            )


def bucket_seconds(bucket: int) -> float:
    """The middle of a latency bucket."""
    return 2 ** ((bucket + 0.5) / _LATENCY_BUCKETS_PER_DOUBLING) / 1e6
