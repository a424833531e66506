"""Request fields that OpenAI's two protocols share."""

from truehit.wire.protocol import Json

ECHOED = (
    "user",
    "safety_identifier",
    "metadata",
    "prompt_cache_key",
    "prompt_cache_retention",
    "prompt_cache_options",
)
"""They do not alter the answer, and a Responses reply repeats them. End-user ids go into the tenant instead."""

IRRELEVANT = frozenset({*ECHOED, "stream", "stream_options", "service_tier", "client_metadata"})


def prewarms(request: Json) -> bool:
    options = request.get("prompt_cache_options")
    return type(options) is dict and bool(options.get("prewarm"))
