"""An LLM's verdict on the pairs that the local judge is unsure of."""

import asyncio
from typing import TYPE_CHECKING

from cachetools import LRUCache

from truehit.cache.faults import Faults
from truehit.cache.keys import digest
from truehit.cache.ledger import Ledger
from truehit.cache.settings import CacheSettings
from truehit.usage import Usage

if TYPE_CHECKING:
    from truehit.judge.llm import LlmJudge

UNSURE_FROM = 0.3
MAX_CALLS_IN_FLIGHT = 16
_REMEMBERED = 50_000


class SecondOpinion:
    def __init__(self, judge: "LlmJudge", settings: CacheSettings, ledger: Ledger, faults: Faults) -> None:
        self.version = judge.version
        self._judge, self._ledger, self._faults = judge, ledger, faults
        self._model = settings.llm_judge or ""
        self._wait = settings.llm_judge_deadline if settings.second_opinion == "inline" else 0
        self._opinions: LRUCache[bytes, float] = LRUCache(_REMEMBERED)
        self._calls: dict[bytes, asyncio.Task[None]] = {}

    @staticmethod
    def is_wanted(probability: float, reason: str, threshold: float) -> bool:
        return reason == "model" and UNSURE_FROM <= probability < threshold

    async def ask(self, tenant: bytes, new: str, cached: str, answer: str, cosine: float) -> float | None:
        """None if there is no opinion in time. A late one is kept for the next time the pair comes up."""
        pair = digest(tenant, new, cached)
        if pair not in self._opinions:
            if pair not in self._calls and len(self._calls) < MAX_CALLS_IN_FLIGHT:
                self._calls[pair] = asyncio.create_task(self._call(pair, new, cached, answer, cosine))
            if self._wait and pair in self._calls:
                await asyncio.wait([self._calls[pair]], timeout=self._wait)
        return self._opinions.get(pair)

    def close(self) -> None:
        for call in self._calls.values():
            call.cancel()

    async def _call(self, pair: bytes, new: str, cached: str, answer: str, cosine: float) -> None:
        usage = Usage()
        try:
            probability, usage = await self._judge.judge(new, cached, answer, cosine)
            self._opinions[pair] = min(probability, 0.999999)  # Certainty is kept for plain rewordings.
            self._faults.clear("The LLM judge")
        except Exception as error:
            usage = billed_for(error)
            self._faults.report("The LLM judge", error, "unsure pairs are misses until it recovers")
        finally:
            del self._calls[pair]
            self._ledger.record(self._model, "judge", "", usage)


def billed_for(error: Exception) -> Usage:
    """What a failed call to the verifier's backends cost all the same."""
    return getattr(getattr(error, "usage", None), "total", Usage())
