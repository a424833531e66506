"""Exact guards. Each returns a slug that names why an answer may not be reused, or None."""

from truehit.judge.guards.conflicts import conflict
from truehit.judge.guards.freshness import wants_fresh_answer
from truehit.judge.guards.references import needs_context

__all__ = ["conflict", "needs_context", "wants_fresh_answer"]
