"""Exact guards. A guard returns a slug that names why an answer may not be reused, or None."""

from truehit.judge.guards.conflicts import conflict
from truehit.judge.guards.freshness import wants_fresh_answer
from truehit.judge.guards.references import may_not_last, needs_context

__all__ = ["conflict", "may_not_last", "needs_context", "wants_fresh_answer"]
