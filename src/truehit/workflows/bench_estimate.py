"""What a bench run would cost, with no key and no request."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from truehit.usage import Usage, estimate_tokens
from truehit.verifier import Backend, MissingAPIKeyError
from truehit.verifier.criteria import load_criteria
from truehit.verifier.prefixes import SimulatedPrefixCache
from truehit.verifier.prompts import Comparisons
from truehit.verifier.selection import schedule_for
from truehit.verifier.tokens import Bill
from truehit.verifier.trajectories import Task
from truehit.workflows.bench import Settings, baselines, contested

ANSWER_TOKENS = 800
THINKING_TOKENS = 7500  # Per call, from the usage that llm-verifier publishes for DeepSeek.


def estimate_bench(
    tasks: Sequence[Task], settings: Settings, name: str | None, model: str | None, output_tokens: int | None
) -> dict[str, Any]:
    """Plays every match as a tie, which keeps the winner in doubt and so spends the schedule's whole budget."""
    try:
        backend = Backend(name, model=model)
    except MissingAPIKeyError:
        # Nothing is sent, so any address will do.
        backend = Backend(name or (None if model else "deepseek"), model=model, base_url="http://localhost")
    output_tokens = output_tokens or (THINKING_TOKENS if backend.provider.name == "deepseek" else ANSWER_TOKENS)
    note, criteria = load_criteria(settings.criteria)
    bill = Bill()
    for task in contested(tasks):
        distinct = list(dict.fromkeys(task.trials))
        if len(distinct) == 1:
            continue
        comparisons = Comparisons(task.problem, distinct, criteria, note, [])
        cache = SimulatedPrefixCache(backend.rules)
        schedule = schedule_for(distinct, settings.n_evaluations, settings.pivots, settings.seed)
        matches = next(schedule)
        with suppress(StopIteration):
            while True:
                for question in (question for match in matches for question in comparisons.questions(*match)):
                    parts = [part.content.encode() for part in question.prompt.parts]
                    bill.charge(_request(cache, parts, output_tokens, backend.rules.breakpoints), backend.model)
                matches = schedule.send(dict.fromkeys(matches, (0.5, 0.5)))
    return {
        **baselines(tasks),
        **vars(settings),
        "model": backend.model or "the server's model",
        "usage": bill.snapshot(),
        "cost": bill.cost,
        "assumed_output_tokens": output_tokens,
    }


def _request(cache: SimulatedPrefixCache, parts: list[bytes], output_tokens: int, breakpoints: bool) -> Usage:
    prompt, marks = b"".join(parts), list(accumulate(map(len, parts[:-1])))
    cached = cache.read(prompt, marks)
    cache.write(prompt, marks)
    written = estimate_tokens(marks[-1]) - cached if breakpoints else None
    return Usage(estimate_tokens(len(prompt)), cached, written, output_tokens, estimated=True)
