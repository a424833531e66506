"""What may be cached, and in which tier. No I/O."""

import re
from functools import lru_cache

from truehit.cache.request import Request
from truehit.judge.guards import wants_fresh_answer
from truehit.wire import Json, Reading

MAX_QUESTION_CHARACTERS = 8_000
MAX_ENTRY_BYTES = 8 * 2**20

# Under such instructions the user's text is material to work on, so a paraphrase needs an answer of its own.
_WORKS_ON_THE_WORDING = re.compile(
    r"\b(?:translat|proof-?read|copy-?edit|transcrib|transliterat|paraphras|re-?(?:writ|phras|word)|übersetz|tradu[czi]"
    r"|spell-?check|echo\b|repeat (?:back|the|what|every)|redact|anonymi[sz]e|tokeni[sz]e|(?:upper|lower)-?case"
    r"|(?:fix|correct|check|improve)\w* (?:\w+'?s? ){0,3}(?:grammar|spelling|typos|punctuation|writing|wording)"
    r"|count\w* (?:\w+ ){0,3}(?:words|letters|characters|syllables))"
)
_TASK_STATEMENT_CHARACTERS = 1_000
_RANDOM = "random-or-new"


def bypass_reason(request: Request, reading: Reading, *, cache_sampled: bool) -> str | None:
    """Why a request's options rule out both tiers, if they do."""
    body = request.body
    if request.caller.no_store:
        return "no-store"
    if reading.uncacheable:
        return reading.uncacheable
    if body.get("n") not in (None, 1):
        return "many-choices"
    if _wants_logprobs(body):
        return "logprobs"
    seed = body.get("seed")
    # llama.cpp and others read a seed of -1 as "pick one at random".
    if body.get("temperature") and not cache_sampled and (seed is None or seed == -1):
        return "temperature"
    return None


def fresh_answer_reason(reading: Reading) -> str | None:
    """Why the user's words rule out both tiers, if they do."""
    # Claude Code adds reminders, today's date among them, to what the user typed.
    typed = (text for text in reading.latest_user_text if not text.startswith("<system-reminder>"))
    if reason := next(filter(None, map(wants_fresh_answer, typed)), None):
        return reason
    return _RANDOM if any(_orders_something_random(_opening(text)) for text in reading.instructions) else None


def exact_only_reason(reading: Reading) -> str | None:
    """Why a request can neither take nor give a semantic hit, if so."""
    if not reading.question or reading.question.isspace():
        return "no-question"
    if len(reading.question) > MAX_QUESTION_CHARACTERS:
        return "too-long"
    if reading.provider_keeps_reply:
        return "stored-by-provider"
    if any(_works_on_the_wording(_opening(text)) for text in (*reading.instructions, *reading.earlier_user_text)):
        return "wording-matters"
    return None


def _opening(text: str) -> str:
    return text[:_TASK_STATEMENT_CHARACTERS]


@lru_cache(maxsize=1024)
def _works_on_the_wording(instructions: str) -> bool:
    return bool(_WORKS_ON_THE_WORDING.search(instructions.lower()))


@lru_cache(maxsize=1024)
def _orders_something_random(instructions: str) -> bool:
    """Talk of the present does not count here: system prompts state the date."""
    return any(wants_fresh_answer(sentence) == _RANDOM for sentence in re.split(r"(?<=[.!?])\s|\n", instructions))


def _wants_logprobs(body: Json) -> bool:
    included = body.get("include")
    return (
        (body.get("logprobs") is not None and body["logprobs"] is not False)
        or bool(body.get("top_logprobs"))
        or (type(included) is list and "message.output_text.logprobs" in included)
    )
