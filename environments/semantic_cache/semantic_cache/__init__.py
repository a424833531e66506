"""The semantic-cache environment: decide whether a cached answer may be served for a new query."""

from semantic_cache.prompt import SYSTEM_PROMPT, build_messages, build_prompt
from semantic_cache.verdict import EQUIVALENT, NOT_EQUIVALENT, Verdict, parse_verdict

__all__ = [
    "EQUIVALENT",
    "NOT_EQUIVALENT",
    "SYSTEM_PROMPT",
    "Verdict",
    "build_messages",
    "build_prompt",
    "parse_verdict",
]
