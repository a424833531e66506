"""What the cache needs from a wire protocol."""

import os
from abc import ABC, abstractmethod
from typing import Any

import msgspec

from truehit.usage import Usage

Json = dict[str, Any]

MISSHAPEN = (msgspec.DecodeError, RecursionError, LookupError, TypeError, AttributeError, ValueError)
"""What reading a reply raises when it does not have its protocol's shape."""


class Reading(msgspec.Struct, gc=False):
    """A request, as the cache sees it."""

    context: Json
    """The request without `question` and without the fields known not to alter the answer."""
    question: str | None
    """The text that a semantic hit may differ in. None unless a user's text ends the conversation."""
    latest_user_text: list[str]
    earlier_user_text: list[str]
    """Without `question`, and without the middle of a long conversation."""
    instructions: list[str]
    """The system and developer text."""
    uncacheable: str | None
    provider_keeps_reply: bool
    """The client may send the reply's id back to the provider."""


class Assembler(ABC):
    """Builds the JSON reply from a stream's events. Raises one of MISSHAPEN where it cannot."""

    def __init__(self) -> None:
        self.reply: Json = {}
        self.ended = False
        """The terminal event has arrived."""

    @abstractmethod
    def feed(self, data: bytes) -> None: ...


class Protocol(ABC):
    name: str
    path: str
    id_prefix: str

    @abstractmethod
    def read(self, request: Json) -> Reading:
        """Never changes `request`, and accepts any JSON object."""

    @abstractmethod
    def assembler(self) -> Assembler: ...

    @abstractmethod
    def flaw(self, reply: Json) -> str | None:
        """Why a reply must not be stored, if so."""

    @abstractmethod
    def calls_tools(self, reply: Json) -> bool: ...

    @abstractmethod
    def text(self, reply: Json) -> str: ...

    @abstractmethod
    def stream(self, reply: Json, request: Json) -> bytes:
        """The whole event stream that delivers `reply`."""

    @abstractmethod
    def usage_field(self, usage: Usage) -> Json: ...

    def text_if_readable(self, reply: Json) -> str:
        try:
            return self.text(reply)
        except MISSHAPEN:
            return ""

    def adapt(self, reply: Json, request: Json, *, keep_id: bool) -> None:
        """Make a stored reply the answer to `request`."""
        if not keep_id:
            reply["id"] = self.id_prefix + os.urandom(16).hex()

    def error(self, status: int, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def without(source: Json, names: frozenset[str]) -> Json:
    return {name: value for name, value in source.items() if name not in names}


def append_text(target: Json, name: str, piece: str) -> None:
    # With the only reference in a local, CPython grows the string in place instead of copying it for each token.
    text, target[name] = target.get(name) or "", None
    text += piece
    target[name] = text
