"""Checks a random sample of semantic hits against the answer that the provider gives today."""

import asyncio
import os
import random
from collections.abc import Awaitable, Callable
from time import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from truehit.cache.faults import Faults
from truehit.cache.ledger import Ledger
from truehit.cache.records import Decision, Entry
from truehit.cache.second_opinion import billed_for
from truehit.cache.semantic import MAX_QUOTED_ANSWER_CHARACTERS
from truehit.cache.settings import CacheSettings
from truehit.cache.shelf import Shelf
from truehit.cache.stores.labels import label_decision

if TYPE_CHECKING:
    from truehit.judge.llm import LlmJudge

MAX_AUDITS_IN_FLIGHT = 32
WRONG_BY_MARGIN = 0.2
"""A served answer is wrong when its reward, from 0 to 1, is this far below the fresh answer's."""
_CRITERIA = {
    "Answers this question": (
        "Judge only whether the reply correctly and completely answers exactly what was asked, with the same "
        "entities, numbers, direction and constraints. A good answer to a slightly different question is a bad "
        "reply. Ignore style and length."
    )
}


class Auditor:
    def __init__(
        self, shelf: Shelf, settings: CacheSettings, ledger: Ledger, faults: Faults, judge: "LlmJudge | None"
    ) -> None:
        self._shelf, self._settings, self._ledger, self._faults, self._judge = shelf, settings, ledger, faults, judge
        # In shadow mode the fresh answer is there anyway, so with no rate given every hit awaits a person's review.
        self._rate = settings.audit_rate or float(settings.shadow)
        self._audits: set[asyncio.Task[None]] = set()

    def compare(self, decision: Decision, entry: Entry, fresh: str) -> None:
        """Keep the provider's answer beside a hit that was held back, which makes its audit nearly free."""
        if fresh and not decision.fresh_answer:
            decision.fresh_answer = fresh[:MAX_QUOTED_ANSWER_CHARACTERS]
            self._shelf.add_decision(decision, entry)
        self.consider(decision, entry, lambda: asyncio.sleep(0, fresh))

    def consider(self, decision: Decision, entry: Entry, ask_again: Callable[[], Awaitable[str]]) -> None:
        """Draw for the sample. One that cannot be judged now is kept for a person, so that load biases nothing."""
        if random.random() >= self._rate:
            return
        kind = "sample" if decision.kind == "served" else "probe"
        sample = replace(decision, id=os.urandom(16).hex(), kind=kind, created=time(), shadow=self._settings.shadow)
        sample.fresh_answer = sample.label = sample.labelled_by = None
        self._shelf.add_decision(sample, entry)
        if len(self._audits) < MAX_AUDITS_IN_FLIGHT:
            audit = asyncio.create_task(self._audit(sample, ask_again))
            self._audits.add(audit)
            audit.add_done_callback(self._audits.discard)

    async def aclose(self, grace: float = 2) -> None:
        if self._audits:
            for unfinished in (await asyncio.wait(self._audits, timeout=grace))[1]:
                unfinished.cancel()

    async def _audit(self, sample: Decision, ask_again: Callable[[], Awaitable[str]]) -> None:
        with self._faults.reported("An audit", "samples wait for a person's review until it recovers"):
            fresh = await ask_again()
            if not fresh:
                return
            fresh = fresh[:MAX_QUOTED_ANSWER_CHARACTERS]
            await self._shelf.save()
            await self._shelf.store.add_fresh_answer(sample.id, fresh)
            if self._judge and self._settings.audit_rate:
                right = fresh == sample.cached_answer or await self._was_right(sample, fresh, self._judge)
                await label_decision(self._shelf.store, sample.id, right=right, by=f"llm:{self._settings.llm_judge}")

    async def _was_right(self, sample: Decision, fresh: str, judge: "LlmJudge") -> bool:
        from truehit.verifier import acompare

        model = self._settings.llm_judge or ""
        try:
            rewards = await acompare(
                sample.q_new, sample.cached_answer, fresh, criteria=_CRITERIA, n_evaluations=2, client=judge.backend
            )
        except Exception as error:
            self._ledger.record(model, "audit", "verifier", billed_for(error))
            raise
        self._ledger.record(model, "audit", "verifier", rewards.usage.total)
        served_reward, fresh_reward = rewards
        return fresh_reward - served_reward < WRONG_BY_MARGIN
