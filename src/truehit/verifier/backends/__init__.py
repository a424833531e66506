"""Send a prompt to a model and get its logprobs back."""

from truehit.verifier.backends.backend import Backend, Caller
from truehit.verifier.backends.exchange import Part, Prompt, Reply, Token

__all__ = ["Backend", "Caller", "Part", "Prompt", "Reply", "Token"]
