"""Get the rewards for a batch of questions: from the score cache, from the reply's tags, or by pressing for them."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, nullcontext
from dataclasses import replace
from typing import Any

from truehit.errors import InputError
from truehit.verifier import scale
from truehit.verifier.backends import Backend, Caller, Reply
from truehit.verifier.errors import ContextLimitError, UnreadableScoreError, VerifierError
from truehit.verifier.prompts import Question, reminder
from truehit.verifier.score_cache import ScoreCache, score_key

ATTEMPTS = 3
CachePath = str | os.PathLike[str] | None


def backend_for(client: Any, name: str | None, model: str | None, max_workers: int | None) -> Backend:
    if not isinstance(client, Backend):
        # Programs for llm-verifier name its default model, a Gemini, whatever their backend.
        return Backend(name, model=model, client=client, max_workers=max_workers, or_default=True)
    if name or model not in (None, client.model) or max_workers not in (None, client.max_workers):
        raise InputError("With a Backend as the client, give the backend, model and max_workers to the Backend.")
    return client


@asynccontextmanager
async def open_scorer(backend: Backend, cache: CachePath, caller: Caller | None = None) -> AsyncIterator["Scorer"]:
    caller = caller or Caller()
    try:
        with closing(ScoreCache(cache)) if cache else nullcontext() as scores:
            async with backend:
                yield Scorer(backend, scores, caller)
    except VerifierError as error:
        error.usage = caller.bill
        raise


class Scorer:
    def __init__(self, backend: Backend, cache: ScoreCache | None, caller: Caller) -> None:
        self.bill = caller.bill
        self._backend, self._cache, self._caller = backend, cache, caller

    async def score_all(
        self, questions: Sequence[Question], on_done: Callable[[], object] = lambda: None
    ) -> list[list[float]]:
        """After a failure nothing more is sent, but requests in flight finish, since they are paid for."""
        outcomes = await self._gather(questions, on_done, halt=True)
        if self._caller.failure:
            raise self._caller.failure
        return [outcome for outcome in outcomes if isinstance(outcome, list)]

    async def try_all(
        self, questions: Sequence[Question], on_done: Callable[[], object]
    ) -> list[list[float] | VerifierError]:
        return await self._gather(questions, on_done, halt=False)

    async def _gather(
        self, questions: Sequence[Question], on_done: Callable[[], object], halt: bool
    ) -> list[list[float] | VerifierError]:
        async def attempt(question: Question) -> list[float] | VerifierError:
            try:
                return await self._score(question)
            except VerifierError as error:
                if halt:
                    self._caller.failure = self._caller.failure or error
                return error
            finally:
                on_done()

        tasks = [asyncio.create_task(attempt(question)) for question in questions]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def _score(self, question: Question) -> list[float]:
        if self._cache is None:
            return await self._ask(question)
        key = score_key(self._backend.identity, question)
        if (rewards := self._cache.get(key)) is None:
            rewards = await self._ask(question)
            self._cache.put(key, rewards)
        return rewards

    async def _ask(self, question: Question) -> list[float]:
        for _ in range(ATTEMPTS):
            reply = await self._backend.complete(question.prompt, self._caller)
            if rewards := scale.read_tags(reply, question.tags) or await self._press(question, reply):
                return rewards
        ending = f"ended in {reply.text[-120:]!r}" if reply.text else "was empty"
        advice = "" if reply.complete else " It was cut off or filtered: try a higher VERIFIER_MAX_TOKENS."
        raise UnreadableScoreError(
            f"{self._backend.model} gave no readable score in {ATTEMPTS} attempts. Its last reply {ending}.{advice}"
        )

    async def _press(self, question: Question, reply: Reply) -> list[float] | None:
        """Keep the model's reasoning, and ask for the grades alone."""
        reasoning = reply.text.partition(f"<{question.tags[0]}>")[0].strip()
        if self._backend.provider.takes_prefill:
            try:
                if rewards := await self._prefill(question, reasoning):
                    return rewards
            except ContextLimitError:
                raise
            except VerifierError:
                pass  # Not every server takes a prefill. An outage fails the next request as well.
        if not reasoning:
            return None
        prompt = replace(question.prompt, answer=reasoning, follow_up=reminder(question.tags))
        return scale.read_tags(await self._backend.complete(prompt, self._caller), question.tags)

    async def _prefill(self, question: Question, answer: str) -> list[float] | None:
        rewards = []
        for tag in question.tags:
            answer = f"{answer}\n<{tag}>".lstrip()
            reply = await self._backend.complete(replace(question.prompt, answer=answer), self._caller)
            if not (score := scale.read_continuation(reply)):
                return None
            rewards.append(score.reward)
            answer += f" {score.letter} </{tag}>"
        return rewards
