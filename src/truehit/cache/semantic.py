"""The semantic tier: cosine finds candidates, and only the judge can approve one."""

import asyncio
from collections import Counter
from contextlib import suppress
from time import time
from typing import TYPE_CHECKING, Literal

import msgspec

from truehit.cache.batching import Admission, Overloaded
from truehit.cache.faults import Faults
from truehit.cache.keys import digest, pair_key
from truehit.cache.lookup import Hit, Lookup
from truehit.cache.models import Models
from truehit.cache.records import Decision, Embedding, Entry
from truehit.cache.second_opinion import SecondOpinion
from truehit.cache.settings import CacheSettings
from truehit.cache.shelf import Shelf
from truehit.wire import PROTOCOLS

if TYPE_CHECKING:
    import numpy as np

MAX_QUOTED_ANSWER_CHARACTERS = 4_000
_BACKFILL_STEP = 8


class Candidate(msgspec.Struct):
    entry: Entry
    question: str
    cosine: float
    probability: float = 0.0
    reason: str = ""

    @property
    def answer(self) -> str:
        return PROTOCOLS[self.entry.protocol].text(msgspec.json.decode(self.entry.reply))[:MAX_QUOTED_ANSWER_CHARACTERS]


class SemanticTier:
    def __init__(
        self, models: Models, shelf: Shelf, settings: CacheSettings, faults: Faults, llm: SecondOpinion | None
    ) -> None:
        self.models = models
        self.base_threshold = models.judge.threshold if settings.threshold is None else settings.threshold
        self.threshold = self.base_threshold
        """The wrong-serve budget raises it."""
        self.version = models.judge.version + (f"+{llm.version}" if llm else "")
        self._shelf, self._settings, self._faults, self._llm = shelf, settings, faults, llm
        self._admission = Admission()
        self._awaiting_vectors: Counter[bytes] = Counter()

    def accepts(self, decision: Decision, lookup: Lookup) -> bool:
        """Whether a remembered verdict still holds under today's judge, threshold and marks."""
        return (
            decision.judge == self.version
            and self._passes(decision.probability, lookup, self.threshold)
            and not self._blocked(decision.tenant, decision.q_new, decision.q_cached)
        )

    async def search(self, lookup: Lookup, question: str) -> None:
        """Set the lookup's hit, or the reason why it has none."""
        try:
            async with asyncio.timeout(self._settings.semantic_deadline):
                best = await self._best_candidate(lookup, question)
        except Overloaded:
            lookup.reason = "overloaded"
            return
        except Exception as error:
            lookup.reason, cause = "semantic-error", error
            if isinstance(error, TimeoutError):
                lookup.reason = "deadline"
                cause = TimeoutError(f"it took over semantic_deadline, {self._settings.semantic_deadline:g} s")
            self._faults.report("A semantic lookup", cause, "such lookups are misses until it recovers")
            return
        if not best:
            lookup.reason = "no-candidate"
            return
        self._faults.clear("A semantic lookup")
        if self._llm and self._llm.is_wanted(best.probability, best.reason, self.base_threshold):
            opinion = await self._llm.ask(best.entry.tenant, question, best.question, best.answer, best.cosine)
            if opinion is not None:
                best.probability, best.reason = opinion, "llm"
        self._decide(lookup, question, best)

    async def _best_candidate(self, lookup: Lookup, question: str) -> Candidate | None:
        assert lookup.keys
        space = self._space(lookup.keys.partition)
        if not (self._awaiting_vectors[space] or await self._shelf.has_vectors(space)):
            with suppress(Overloaded):
                self.models.vector(question)  # It will be ready by the time the provider has answered.
            return None
        with self._admission:
            candidates = await self._candidates(lookup, question, space)
            unscreened = []
            for candidate in candidates:
                if self._blocked(candidate.entry.tenant, question, candidate.question):
                    candidate.reason = "marked-wrong"
                elif verdict := self.models.judge.screen(question, candidate.question):
                    candidate.probability, candidate.reason = verdict.probability, verdict.reason
                    if self._passes(candidate.probability, lookup, self.threshold):
                        return candidate
                else:
                    unscreened.append(candidate)
            for candidate in unscreened:
                verdict = await self.models.verdict(question, candidate.question)
                candidate.probability, candidate.reason = verdict.probability, verdict.reason
                if self._passes(candidate.probability, lookup, self.threshold):
                    return candidate
            return max(candidates, key=lambda candidate: candidate.probability, default=None)

    async def _candidates(self, lookup: Lookup, question: str, space: bytes) -> list[Candidate]:
        assert lookup.keys
        vector = await asyncio.shield(self.models.vector(question))
        if vector is None:
            return []
        judge = self.models.judge
        candidates = []
        for key, cosine in await self._shelf.nearest(space, vector, judge.candidates):
            entry = await self._shelf.entry(key) if cosine >= judge.retrieval_floor else None
            # The partition is checked again here, so that no fault in an index can cross it.
            usable = entry and entry.partition == lookup.keys.partition and entry.key != lookup.keys.exact
            if entry and usable and entry.question and time() - entry.created <= lookup.request.caller.max_age:
                candidates.append(Candidate(entry, entry.question, min(cosine, 1.0)))
        return candidates

    def _decide(self, lookup: Lookup, question: str, best: Candidate) -> None:
        assert lookup.keys
        entry = best.entry
        # A purge or a mark may have come while the judge was thinking.
        standing = self._shelf.still_holds(entry) and not self._blocked(entry.tenant, question, best.question)
        approved = standing and self._passes(best.probability, lookup, self.threshold)
        over_budget = standing and not approved and self._passes(best.probability, lookup, self.base_threshold)
        kind: Literal["served", "refused"] = "served" if approved else "refused"
        decision = Decision(
            id=digest(kind, lookup.keys.exact, entry.id, self._settings.shadow).hex(),
            kind=kind,
            key=lookup.keys.exact,
            entry_key=entry.key,
            entry_id=entry.id,
            tenant=entry.tenant,
            namespace=entry.namespace,
            model=entry.model,
            created=time(),
            q_new=question,
            q_cached=best.question,
            cached_answer=best.answer,
            cosine=best.cosine,
            probability=best.probability,
            reason=best.reason,
            judge=self.version,
            shadow=self._settings.shadow,
        )
        self._shelf.add_decision(decision, entry)
        lookup.probability = best.probability
        if approved:
            lookup.hit, lookup.reason = Hit(entry, decision), best.reason
        elif over_budget:
            lookup.unserved, lookup.reason = Hit(entry, decision), "wrong-rate-budget"
        else:
            lookup.reason = f"refused-{best.reason}"

    @staticmethod
    def _passes(probability: float, lookup: Lookup, threshold: float) -> bool:
        # Zero is a guard's veto, which no threshold overrides.
        return probability > 0 and probability >= max(threshold, lookup.request.caller.threshold)

    def _blocked(self, tenant: bytes, new: str, cached: str) -> bool:
        blocks = self._shelf.blocks
        return bool(blocks) and any(pair_key(owner, new, cached) in blocks for owner in (tenant, b""))

    def _space(self, partition: bytes) -> bytes:
        return digest(partition, self.models.embedder.id)

    def index(self, key: bytes, partition: bytes, question: str) -> "asyncio.Future[np.ndarray | None] | None":
        """Make an entry findable once its vector is ready. One that is shed is left to `backfill`."""
        space = self._space(partition)
        try:
            future = self.models.vector(question)
        except Overloaded:
            return None

        def add(_: object = None) -> None:
            self._awaiting_vectors[space] -= 1
            if not self._awaiting_vectors[space]:
                del self._awaiting_vectors[space]
            if error := future.exception():
                self._faults.report("The embedder", error, "new entries get exact hits only until it recovers")
                return
            self._faults.clear("The embedder")
            vector = future.result()
            packed = None if vector is None else vector.astype("<f2").tobytes()
            self._shelf.add_embedding(Embedding(key, self.models.embedder.id, space, packed))

        self._awaiting_vectors[space] += 1
        if future.done():
            add()
        else:
            future.add_done_callback(add)
        return future

    async def backfill(self) -> bool:
        """While the models are idle, index a few entries that were shed or that another embedder indexed."""
        if not (self.models.idle and self._admission.idle):
            return False
        await self._shelf.save()
        waiting = await self._shelf.store.unembedded(self.models.embedder.id, _BACKFILL_STEP)
        futures = [future for entry in waiting if (future := self.index(*entry))]
        if futures:
            await asyncio.wait(futures)
        return bool(futures) and not any(future.exception() for future in futures)
