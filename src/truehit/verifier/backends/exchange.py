"""A prompt and its reply, in no provider's terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from truehit.usage import Usage


@dataclass(frozen=True)
class Part:
    """Text, or an image in base64. Prompts share their parts, so that each is hashed once."""

    content: str
    media_type: str | None = None

    @cached_property
    def digest(self) -> str:
        return sha256(self.content.encode()).hexdigest()


@dataclass(frozen=True)
class Prompt:
    parts: Sequence[Part]
    """The user's message. Other prompts may share any number of leading parts, but not the last."""
    system: str = ""
    cache_key: str = ""
    """Prompts with the same key should reach the same prefix cache."""
    answer: str | None = None
    """What the model has said so far. It goes on from there with one letter, unless there is a follow-up."""
    follow_up: str | None = None
    needs_logprobs: bool = True

    @property
    def is_prefill(self) -> bool:
        return self.answer is not None and self.follow_up is None


@dataclass(frozen=True)
class Token:
    """One sampled token, with the text and probability of each likely token in its place, itself included."""

    text: str
    probability: float
    choices: list[tuple[str, float]]

    @classmethod
    def among(cls, text: str, probability: float, likely: list[tuple[str, float]]) -> "Token":
        """A server's list of likely tokens can leave out the one that was sampled."""
        listed = any(other == text for other, _ in likely)
        return cls(text, probability, likely if listed else [*likely, (text, probability)])


@dataclass(frozen=True)
class Reply:
    text: str
    complete: bool
    """False when the reply was cut off or filtered."""
    usage: Usage
    pieces: list[str]
    """The text of each token that has logprobs."""
    token: Callable[[int], Token]
    """Decodes the logprobs at one of the pieces. A reply has thousands, and two are needed."""
