"""Token counts of every provider in one shape, and what they cost."""

from truehit.usage.counts import Usage, estimate_tokens, read_usage
from truehit.usage.prices import Price, cost_of

__all__ = ["Price", "Usage", "cost_of", "estimate_tokens", "read_usage"]
