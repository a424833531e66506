"""One shape for the token counts that providers report."""

from collections.abc import Mapping
from typing import Any

import msgspec

BYTES_PER_TOKEN = 4


class Usage(msgspec.Struct, frozen=True, gc=False):
    """The tokens of one or more requests. None means that the provider did not say, which is not zero."""

    input_tokens: int | None = None
    """All input, cached and cache-write tokens included."""
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    """All billed output, reasoning included."""
    reasoning_tokens: int | None = None
    estimated: bool = False

    @property
    def counts(self) -> tuple[int | None, int | None, int | None, int | None, int | None]:
        return (
            self.input_tokens,
            self.cached_input_tokens,
            self.cache_write_tokens,
            self.output_tokens,
            self.reasoning_tokens,
        )

    def __mul__(self, times: int) -> "Usage":
        given, cached, written, output, reasoning = (count and count * times for count in self.counts)
        return Usage(given, cached, written, output, reasoning, self.estimated)

    def __add__(self, other: "Usage") -> "Usage":
        """Sum what is known. A count stays unknown only while no request has reported it."""
        return Usage(
            known_sum(self.input_tokens, other.input_tokens),
            known_sum(self.cached_input_tokens, other.cached_input_tokens),
            known_sum(self.cache_write_tokens, other.cache_write_tokens),
            known_sum(self.output_tokens, other.output_tokens),
            known_sum(self.reasoning_tokens, other.reasoning_tokens),
            self.estimated or other.estimated,
        )


def estimate_tokens(size: int) -> int:
    """The tokens in `size` bytes of text, for when no provider has counted them."""
    return -(-size // BYTES_PER_TOKEN)


def read_usage(reply: Mapping[str, Any]) -> Usage | None:
    """Read the counts of a Chat Completions, Responses, Messages or Gemini reply, as sent on the wire."""
    if isinstance(gemini := reply.get("usageMetadata"), dict):
        thoughts = _count(gemini, "thoughtsTokenCount")
        return Usage(
            input_tokens=known_sum(_count(gemini, "promptTokenCount"), _count(gemini, "toolUsePromptTokenCount")),
            cached_input_tokens=_count(gemini, "cachedContentTokenCount"),
            output_tokens=known_sum(_count(gemini, "candidatesTokenCount"), thoughts),
            reasoning_tokens=thoughts,
        )
    usage = reply.get("usage")
    if not isinstance(usage, dict):
        return None
    if "prompt_tokens" in usage:
        cached = _count(usage, "prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens")
        return Usage(
            _count(usage, "prompt_tokens"),
            _count(reply, "timings.cache_n") if cached is None else cached,
            _count(usage, "prompt_tokens_details.cache_write_tokens", "prompt_tokens_details.created_cache_tokens"),
            _count(usage, "completion_tokens"),
            _count(usage, "completion_tokens_details.reasoning_tokens", "reasoning_tokens"),
        )
    if "input_tokens" not in usage:
        return None
    # Anthropic leaves cache reads and writes out of `input_tokens`; Responses counts them in.
    read, written = _count(usage, "cache_read_input_tokens"), _count(usage, "cache_creation_input_tokens")
    return Usage(
        known_sum(_count(usage, "input_tokens"), read, written),
        _count(usage, "cache_read_input_tokens", "input_tokens_details.cached_tokens"),
        _count(usage, "cache_creation_input_tokens", "input_tokens_details.cache_write_tokens"),
        _count(usage, "output_tokens"),
        _count(usage, "output_tokens_details.reasoning_tokens", "output_tokens_details.thinking_tokens"),
    )


def _count(source: Mapping[str, Any], *paths: str) -> int | None:
    for path in paths:
        value: Any = source
        for name in path.split("."):
            value = value.get(name) if isinstance(value, Mapping) else None
        if type(value) in (int, float) and 0 <= value < 2**40 and not value % 1:  # A data frame saves 12 as 12.0.
            return int(value)
    return None


def known_sum(*counts: int | None) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
