"""truehit cuts LLM bills without serving wrong answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from truehit.cache.api import Cache as Cache
    from truehit.cache.api import CachedAnswer as CachedAnswer
    from truehit.errors import TruehitError as TruehitError
    from truehit.verifier import *  # noqa: F403

# Names resolve on first use, so that `import truehit` loads no model, server or provider SDK.
_HOMES = {
    "truehit.errors": ("TruehitError",),
    "truehit.cache.api": ("Cache", "CachedAnswer"),
    "truehit.verifier": (
        "USAGE",
        "Backend",
        "Comparison",
        "ContextLimitError",
        "MissingAPIKeyError",
        "NoLogprobsError",
        "ProgressResult",
        "ProgressTracker",
        "TokenUsage",
        "UnreadableScoreError",
        "VerifierError",
        "VerifierResult",
        "acompare",
        "aselect",
        "atrack",
        "compare",
        "format_usage",
        "select",
        "token_usage",
        "track",
    ),
}

__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'truehit' has no attribute {name!r}")
