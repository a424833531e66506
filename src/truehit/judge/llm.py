"""A second opinion from an LLM, asked with the prompt of the `semantic-cache` environment."""

import re
from contextlib import AsyncExitStack
from hashlib import sha256

from semantic_cache import EQUIVALENT, NOT_EQUIVALENT, build_messages, parse_verdict

from truehit.usage import Usage
from truehit.verifier import Backend, UnreadableScoreError, VerifierError
from truehit.verifier.backends import Caller, Part, Prompt, Reply
from truehit.verifier.scale import answer_start, piece_at

_VERDICT = re.compile(r"(?<![a-z])(?P<negation>(?:not|non|in|un)[\s_\\-]*)?equivalent", re.IGNORECASE)
_REFUSING_WORDS = (NOT_EQUIVALENT, "non", "inequivalent", "unequal", "different")


class LlmJudge:
    """A failed call or an unreadable verdict raises VerifierError, whose `usage` is what it cost."""

    def __init__(
        self, model: str, base_url: str | None = None, api_key: str | None = None, backend: str | None = None
    ) -> None:
        self.backend = Backend(backend, model=model, base_url=base_url, api_key=api_key, max_retries=1)
        settings = sha256(repr((self.backend.identity, build_messages("", "", "", 0))).encode()).hexdigest()
        self.version = f"llm:{self.backend.model}:{settings[:8]}"
        self._connection: AsyncExitStack | None = None

    async def judge(self, q_new: str, q_cached: str, cached_answer: str, cosine: float) -> tuple[float, Usage]:
        """The probability that the cached answer may be served, and the tokens that it took to find out."""
        system, user = (message["content"] for message in build_messages(q_new, q_cached, cached_answer, cosine))
        prompt = Prompt([Part(user.encode(errors="replace").decode())], system=system, needs_logprobs=False)
        caller = Caller()
        try:
            if self._connection is None:  # Held open between calls, which spares each of them a handshake.
                self._connection = AsyncExitStack()
                await self._connection.enter_async_context(self.backend)
            async with self.backend:
                reply = await self.backend.complete(prompt, caller)
            return _probability(reply), reply.usage
        except VerifierError as error:
            error.usage = caller.bill
            raise

    async def aclose(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.aclose()


def _probability(reply: Reply) -> float:
    verdict = parse_verdict(reply.text) if reply.complete else None
    if verdict is None:
        # The reply may quote a user's query, so it stays out of a message that will be logged.
        raise UnreadableScoreError("The LLM judge gave no verdict." if reply.complete else "The LLM judge was cut off.")
    approved = verdict == EQUIVALENT
    text = "".join(reply.pieces)
    mentions = [
        found for found in _VERDICT.finditer(text, answer_start(text) or 0) if approved != bool(found["negation"])
    ]
    # The least sure mention counts, so that a confident echo of the query cannot stand in for the verdict.
    shares = [share for found in mentions if (share := _approving_share(reply, found.start())) is not None]
    probability = min(shares, default=float(approved))
    return probability if approved else min(probability, 0.49)


def _approving_share(reply: Reply, offset: int) -> float | None:
    """Of the probability that the token at `offset` starts a verdict, the share that starts `equivalent`."""
    choices = reply.token(piece_at(reply, offset)[0]).choices
    # A server may list few tokens, or only the sampled one. Any of the others could be a refusal.
    approving, refusing = 0.0, max(0.0, 1 - sum(probability for _, probability in choices))
    for text, probability in choices:
        if start := re.search(r"[a-z][a-z_]*", text.lower()):
            if EQUIVALENT.startswith(start[0]):
                approving += probability
            elif any(word.startswith(start[0]) for word in _REFUSING_WORDS):
                refusing += probability
    return approving / (approving + refusing) if approving + refusing else None
