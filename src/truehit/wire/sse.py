"""Server-sent events."""

from typing import Any

import msgspec


class EventParser:
    """Turns a stream's bytes, cut anywhere, into the data of its finished events."""

    def __init__(self) -> None:
        self._open_line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_carriage_return = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        split_line_ending = self._after_carriage_return and chunk.startswith(b"\n")
        self._after_carriage_return = chunk.endswith(b"\r")
        events = []
        for piece in chunk[split_line_ending:].splitlines(keepends=True):
            self._open_line.append(piece)
            if not piece.endswith((b"\n", b"\r")):
                break
            line = b"".join(self._open_line).rstrip(b"\r\n")
            self._open_line.clear()
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif not line and self._data:
                events.append(b"\n".join(self._data))
                self._data.clear()
        return events


def data_frame(data: dict[str, Any]) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(data)


def typed_frame(event: dict[str, Any]) -> bytes:
    """A frame with an `event:` line, without which the Anthropic SDK drops it."""
    return b"event: %b\n%b" % (event["type"].encode(), data_frame(event))
