"""Why a verifier call gave no score.

VerifierError
  MissingAPIKeyError   no backend is configured
  ContextLimitError    the prompt is longer than the model can read
  NoLogprobsError      the server gives no logprobs
  UnreadableScoreError the model gave no score, even when pressed
"""

from truehit.errors import TruehitError
from truehit.verifier.tokens import Bill


class VerifierError(TruehitError):
    usage: Bill | None = None
    """What the failed call was billed for all the same."""


class MissingAPIKeyError(VerifierError):
    pass


class ContextLimitError(VerifierError):
    pass


class NoLogprobsError(VerifierError):
    pass


class UnreadableScoreError(VerifierError):
    pass
