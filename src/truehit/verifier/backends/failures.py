"""Read a failed response: whether to try again, when, and what to tell the user."""

import random
import re
import time
from collections.abc import Iterable
from email.utils import parsedate_to_datetime

from truehit.verifier.backends.transports import Response
from truehit.verifier.errors import ContextLimitError, NoLogprobsError, VerifierError

FIRST_BACKOFF_SECONDS = 0.5
MAX_PAUSE_SECONDS = 120
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (context|model length|allowed length)|prompt is too long"
    r"|exceeds the maximum number of tokens",
    re.I,
)


def is_passing(response: Response) -> bool:
    """Whether the same request could succeed later. A 200 is here only when its body was an error or garbled."""
    if b"insufficient_quota" in response.body or _TOO_LONG.search(_text(response)):
        return False
    retried = response.status in (200, 408, 409, 429) or response.status >= 500
    return retried and (asked_pause(response) or 0) <= MAX_PAUSE_SECONDS


def asked_pause(response: Response) -> float | None:
    """The seconds that the server asked us to wait."""
    milliseconds, after = response.headers.get("retry-after-ms"), response.headers.get("retry-after", "")
    try:
        return float(milliseconds) / 1000 if milliseconds else float(after)
    except ValueError:
        try:
            return parsedate_to_datetime(after).timestamp() - time.time()
        except ValueError:
            return None


def backoff(failures: int) -> float:
    return FIRST_BACKOFF_SECONDS * 2 ** min(failures, 5) * random.uniform(0.75, 1)


def refused_fields(response: Response, names: Iterable[str]) -> set[str]:
    """Those of a request's fields that a refusal names."""
    if response.status not in (400, 403, 422):
        return set()
    text = _text(response).lower()
    words = {"top_logprobs": "logprobs", "responseLogprobs": "logprobs", "thinkingConfig": "thinking"}
    return {name for name in names if words.get(name, name) in text}


def explain(response: Response, who: str) -> VerifierError:
    text = _text(response)
    said = f"{who} answered {response.status}: {' '.join(text.split())[:400]}"
    if response.status == 413 or _TOO_LONG.search(text):
        advice = "Shorten the trajectories, use a larger context, or leave the reply less with VERIFIER_MAX_TOKENS."
        return ContextLimitError(f"The prompt is too long. {advice} {said}")
    if refused_fields(response, ["logprobs"]):
        advice = "If this one only limits their number, set VERIFIER_TOP_LOGPROBS."
        return NoLogprobsError(f"The verifier needs a model that gives logprobs. {advice} {said}")
    if response.status in (401, 403):
        return VerifierError(f"The API key is missing or was refused. {said}")
    if pause := asked_pause(response):
        return VerifierError(f"{said} (It asks for a pause of {pause:.0f} s.)")
    return VerifierError(said)


def _text(response: Response) -> str:
    return response.body[:4000].decode(errors="replace")
