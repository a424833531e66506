"""The three wire protocols: read a request, assemble a stream, replay an answer. No I/O."""

from truehit.wire.chat import Chat
from truehit.wire.messages import Messages
from truehit.wire.protocol import Json, Protocol, Reading
from truehit.wire.responses import Responses

CHAT, RESPONSES, MESSAGES = Chat(), Responses(), Messages()
PROTOCOLS: dict[str, Protocol] = {protocol.name: protocol for protocol in (CHAT, RESPONSES, MESSAGES)}

__all__ = ["CHAT", "MESSAGES", "PROTOCOLS", "RESPONSES", "Json", "Protocol", "Reading"]
