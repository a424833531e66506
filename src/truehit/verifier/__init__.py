"""Fine-grained feedback on agent trajectories, read from an LLM's logprobs.

The method is LLM-as-a-Verifier (Kwok et al., arXiv 2607.05391).
"""

from truehit.verifier.backends import Backend
from truehit.verifier.errors import (
    ContextLimitError,
    MissingAPIKeyError,
    NoLogprobsError,
    UnreadableScoreError,
    VerifierError,
)
from truehit.verifier.progress import ProgressResult, ProgressTracker, atrack, track
from truehit.verifier.selection import Comparison, VerifierResult, acompare, aselect, compare, select
from truehit.verifier.tokens import USAGE, TokenUsage, format_usage, token_usage

__all__ = [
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
]
