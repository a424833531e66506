"""The semantic-cache environment: decide whether a cached answer may be served for a new query."""

from importlib import import_module
from typing import Any

from semantic_cache.prompt import SYSTEM_PROMPT, build_messages, build_prompt
from semantic_cache.records import Record, RecordError, load_records
from semantic_cache.reward import metrics_of, reward_of
from semantic_cache.single_turn import load_environment
from semantic_cache.verdict import EQUIVALENT, NOT_EQUIVALENT, Verdict, parse_verdict

__all__ = [
    "EQUIVALENT",
    "NOT_EQUIVALENT",
    "SYSTEM_PROMPT",
    "Record",
    "RecordError",
    "SemanticCacheEnv",
    "SemanticCacheHarness",
    "SemanticCacheTaskset",
    "Verdict",
    "build_messages",
    "build_prompt",
    "load_environment",
    "load_records",
    "metrics_of",
    "parse_verdict",
    "reward_of",
]


def __getattr__(name: str) -> Any:
    """verifiers finds its classes through `__all__`. They load on first use, because it takes seconds to import."""
    if name in __all__:
        return getattr(import_module("semantic_cache.taskset"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
