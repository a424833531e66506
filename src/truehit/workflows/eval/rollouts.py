"""Asks each kind of judge for its verdicts."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from semantic_cache import EQUIVALENT, NOT_EQUIVALENT, SYSTEM_PROMPT, Record, Verdict, parse_verdict

from truehit.judge.pairs import Pair
from truehit.usage import Usage
from truehit.verifier.backends import Backend, Caller, Part, Prompt
from truehit.verifier.errors import MissingAPIKeyError, VerifierError
from truehit.workflows.dataset.check import COSINE_RULE

RULES: dict[str, Callable[[Record], bool]] = {
    "cosine": lambda record: record.cosine >= COSINE_RULE,
    "refuse": lambda record: False,
    "serve": lambda record: True,
    "perfect": lambda record: record.label,
}
GIVE_UP_AFTER = 32
"""Failed calls, if none has succeeded. A wrong address or key should not cost a whole run's retries."""


@dataclass(frozen=True, slots=True)
class Rollout:
    record: Record
    verdict: Verdict | None = None
    """None if the reply was unparseable or the call failed."""
    reply: str | None = None
    cut_off: bool = False
    usage: Usage | None = None
    error: str | None = None
    """Why the call failed. Such a rollout is not scored."""


def ask_rule(name: str, records: list[Record]) -> list[Rollout]:
    return [Rollout(record, _verdict(RULES[name](record))) for record in records]


def ask_local_judge(records: list[Record], judge_dir: Path | None, models_dir: Path | None) -> list[Rollout]:
    """As the proxy decides: with its own embedder and retrieval floor, whatever cosine the record holds."""
    from truehit.judge.decisions import decide_with

    _, decisions = decide_with((Pair(record.q_new, record.q_cached) for record in records), judge_dir, models_dir)
    return [
        Rollout(record, _verdict(decision.served), f"{decision.verdict.reason} {decision.verdict.probability:.4f}")
        for record, decision in zip(records, decisions, strict=True)
    ]


def with_sampling(backend: Backend, temperature: float, max_tokens: int | None) -> Backend:
    provider = backend.provider
    options = {**provider.options, "temperature": temperature}
    backend.provider = replace(provider, options=options, max_tokens=max_tokens or provider.max_tokens)
    return backend


async def ask_model(backend: Backend, records: list[Record]) -> list[Rollout]:
    rollouts = [Rollout(record, error="Not sent, because every earlier call failed.") for record in records]
    pending = iter(enumerate(records))
    failed = answered = 0

    async def work() -> None:
        nonlocal failed, answered
        for index, record in pending:
            if failed >= GIVE_UP_AFTER and not answered:
                return
            rollouts[index] = rollout = await _ask(backend, record)
            failed += rollout.error is not None
            answered += rollout.error is None

    async with backend:
        await asyncio.gather(*(work() for _ in range(backend.max_workers)))
    return rollouts


async def _ask(backend: Backend, record: Record) -> Rollout:
    try:
        reply = await backend.complete(Prompt([Part(record.raw)], SYSTEM_PROMPT, needs_logprobs=False), Caller())
    except MissingAPIKeyError:
        raise
    except VerifierError as error:
        return Rollout(record, error=str(error))
    return Rollout(record, parse_verdict(reply.text), reply.text, not reply.complete, reply.usage)


def _verdict(served: bool) -> Verdict:
    return EQUIVALENT if served else NOT_EQUIVALENT
