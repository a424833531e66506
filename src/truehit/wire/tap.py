"""Read a reply while its bytes pass on to the client."""

import msgspec

from truehit.wire.protocol import MISSHAPEN, Json, Protocol
from truehit.wire.sse import EventParser

MAX_REPLY_BYTES = 64 * 2**20
"""A longer reply is still relayed, but no longer read."""


class JsonTap:
    def __init__(self) -> None:
        self.reply: Json = {}
        self.complete = False
        self.size = 0
        self._chunks: list[bytes] = []

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size <= MAX_REPLY_BYTES:
            self._chunks.append(chunk)

    def end(self) -> None:
        try:
            self.reply = msgspec.json.decode(b"".join(self._chunks), type=dict)
        except MISSHAPEN:
            return
        self.complete = self.size <= MAX_REPLY_BYTES


class StreamTap:
    def __init__(self, protocol: Protocol) -> None:
        self.size = 0
        self._parser = EventParser()
        self._assembler = protocol.assembler()
        self._readable = True

    @property
    def reply(self) -> Json:
        """As much of the reply as has arrived."""
        return self._assembler.reply

    @property
    def complete(self) -> bool:
        return self._assembler.ended

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if not self._readable or self.size > MAX_REPLY_BYTES:
            return
        try:
            for data in self._parser.feed(chunk):
                if data and not self._assembler.ended:
                    self._assembler.feed(data)
        except MISSHAPEN:
            self._readable = False

    def end(self) -> None:
        """Only its terminal event completes a stream, never the end of its bytes."""


Tap = JsonTap | StreamTap
