"""What the verifier's requests were billed for, per call and for the whole process."""

import threading
from collections.abc import Mapping
from typing import Any

from truehit.usage import Usage, cost_of


class TokenUsage:
    """A thread-safe count of answered requests. Each count of a snapshot is also an attribute, None if unreported."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        with self._lock:
            self.calls = 0
            self.unreported_calls = 0
            """Replies with no token counts, which the sums therefore leave out."""
            self.total = Usage()
            self._with_cache_counts = Usage()

    def record(self, usage: Usage) -> None:
        with self._lock:
            self.calls += 1
            self.total += usage
            if usage.input_tokens is None:
                self.unreported_calls += 1
            elif usage.cached_input_tokens is not None:
                self._with_cache_counts += usage

    def snapshot(self) -> dict[str, Any]:
        with self._lock:
            calls, total, split = self.calls, self.total, self._with_cache_counts
        read, cached = split.input_tokens, split.cached_input_tokens or 0
        counts = {
            "input_tokens": total.input_tokens,
            "cached_input_tokens": total.cached_input_tokens,
            "uncached_input_tokens": None if read is None else read - cached,
            "output_tokens": total.output_tokens,
            "reasoning_tokens": total.reasoning_tokens,
        }
        rate = cached / read if read else None
        return {"calls": calls, **(counts if calls else dict.fromkeys(counts, 0)), "cache_hit_rate": rate}

    def __getattr__(self, name: str) -> Any:
        if name.endswith(("_tokens", "_rate")) and name in (counts := self.snapshot()):
            return counts[name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        """Results travel between processes, and a lock cannot."""
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.snapshot()})"


class Bill(TokenUsage):
    """The usage of one call. It remembers each request, because prices depend on a request's size."""

    def reset(self) -> None:
        super().reset()
        self._requests: list[tuple[Usage, str]] = []

    def charge(self, usage: Usage, model: str) -> None:
        self.record(usage)
        self._requests.append((usage, model))

    def absorb(self, other: "Bill") -> None:
        for request in other._requests:
            self.charge(*request)

    @property
    def cost(self) -> float | None:
        """US dollars at list price, or None if a price or a count is unknown."""
        total = 0.0
        for usage, model in self._requests:
            if usage.input_tokens is None or (cost := cost_of(usage, model)) is None:
                return None
            total += cost
        return total


USAGE = TokenUsage()


def token_usage() -> dict[str, Any]:
    """The counts of every verifier request in this process since `USAGE.reset()`."""
    return USAGE.snapshot()


class Lines(list[str]):
    """Lines that print as a block."""

    def __str__(self) -> str:
        return "\n".join(self)


def format_usage(usage: TokenUsage | Mapping[str, Any] = USAGE, title: str = "Verifier tokens") -> Lines:
    counts = usage.snapshot() if isinstance(usage, TokenUsage) else usage
    lines = Lines([f"{title}, {counts['calls']:,} calls"])
    for label, name in (
        ("input", "input_tokens"),
        ("  cached", "cached_input_tokens"),
        ("  uncached", "uncached_input_tokens"),
        ("output", "output_tokens"),
        ("  reasoning", "reasoning_tokens"),
    ):
        lines.append(f"  {label:<14}{'unknown' if counts[name] is None else format(counts[name], ','):>14}")
    rate = counts["cache_hit_rate"]
    lines.append(f"  cache hit rate{'unknown' if rate is None else format(rate, '.1%'):>14}")
    if isinstance(usage, TokenUsage) and usage.unreported_calls:
        lines.append(f"  {usage.unreported_calls:,} of the calls reported no counts and are left out")
    return lines
