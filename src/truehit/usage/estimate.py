"""Token counts for a reply that came without them."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from truehit.usage.counts import Usage, estimate_tokens, read_usage

_PROMPT_FIELDS = ("system", "instructions", "messages", "input", "tools")
_ANSWER_FIELDS = ("choices", "content", "output")
_NOT_TEXT = frozenset(
    {"id", "type", "role", "finish_reason", "status", "signature", "encrypted_content"}
    | {"data", "url", "image_url", "file_data", "logprobs"}
)


def usage_of(request: Mapping[str, Any], reply: Mapping[str, Any], *, complete: bool = True) -> Usage:
    """The provider's counts, or an estimate from the text that is marked as one. Images are not estimated."""
    reported = read_usage(reply) or Usage()
    given, output = reported.input_tokens, reported.output_tokens
    if (complete and None not in (given, output)) or (reported == Usage() and reply.get("error")):
        return reported
    if given is None:
        given = _tokens_in(request, _PROMPT_FIELDS)
    if output is None or not complete:
        output = max(output or 0, _tokens_in(reply, _ANSWER_FIELDS))
    return replace(reported, input_tokens=given, output_tokens=output, estimated=True)


def usage_removed(size: int, sent: Usage) -> Usage:
    """What `size` more bytes of prompt would have cost, were they cached in the same share as the prompt sent."""
    tokens = estimate_tokens(size)
    cached = tokens * (sent.cached_input_tokens or 0) // sent.input_tokens if sent.input_tokens else 0
    return Usage(tokens, min(cached, tokens), estimated=True)


def _tokens_in(body: Mapping[str, Any], fields: tuple[str, ...]) -> int:
    size, pending = 0, [body.get(name) for name in fields]
    while pending:
        value = pending.pop()
        if type(value) is str:
            size += len(value) if value.isascii() else len(value.encode())
        elif type(value) is list:
            pending += value
        elif type(value) is dict:
            pending += (inner for name, inner in value.items() if name not in _NOT_TEXT)
    return estimate_tokens(size)
