"""Shorten the tool output in a request, in a way that keeps the provider's prefix cache warm. No I/O."""

from truehit.compact.compactor import Compactor, compact_text, expand
from truehit.compact.conversation import Level

__all__ = ["Compactor", "Level", "compact_text", "expand"]
