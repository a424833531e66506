"""Read a request's body within the stated limits."""

import asyncio
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable

import msgspec
from aiohttp import web

from truehit.proxy.errors import Refusal
from truehit.wire import Json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_NESTING = 200
MAX_VALUES = 1_000_000
"""Parsed, a body of tiny values takes thirty times its size in memory."""

_LARGEST_BODIES_AT_ONCE = 3
_LEAST_ROOM_BYTES = 128 * 2**20
_ORDINARY_BODY_BYTES = 2**20
_ENDS_AFTER_HALF_A_PAIR = re.compile(rb'\\ud[89ab]..".*}', re.IGNORECASE)
_decode_object = msgspec.json.Decoder(dict).decode
_DECOMPRESSORS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": lambda data, most: gzip.GzipFile(fileobj=io.BytesIO(data)).read(most),
    "zstd": lambda data, most: zstd.ZstdFile(io.BytesIO(data)).read(most),
    "deflate": lambda data, most: zlib.decompressobj().decompress(data, most),
}


class BodyReader:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._room = max(_LARGEST_BODIES_AT_ONCE * limit, _LEAST_ROOM_BYTES)
        self._decompressing = asyncio.Semaphore(2)

    async def read(self, request: web.Request) -> bytes:
        if (request.content_length or 0) > self._limit:
            raise self._too_large()
        chunks, size = [], 0
        try:
            while chunk := await request.content.readany():
                chunks.append(chunk)
                size += len(chunk)
                self._room -= len(chunk)
                if size > self._limit:
                    raise self._too_large()
                if self._room < 0 and size > _ORDINARY_BODY_BYTES:
                    raise Refusal(503, "busy", "too many large bodies are arriving at once; try again")
            return b"".join(chunks)
        finally:
            self._room += size
            chunks.clear()  # A refusal's traceback would keep them alive.

    async def parse(self, raw: bytes, encoding: str) -> Json | None:
        """The body's JSON object, or None for a body that only the upstream can read."""
        if encoding and (encoding := encoding.lower()) != "identity":
            if encoding not in _DECOMPRESSORS:
                return None
            async with self._decompressing:
                raw = await asyncio.to_thread(self._decompress, raw, encoding)
        if len(raw) > 2 * MAX_VALUES and raw.count(b",") + raw.count(b"[") + raw.count(b"{") > MAX_VALUES:
            await asyncio.to_thread(_parse, raw, lambda data: msgspec.json.decode(data, type=msgspec.Raw))
            return None
        return _parse(raw, _decode_object)

    def _decompress(self, raw: bytes, encoding: str) -> bytes:
        try:
            plain = _DECOMPRESSORS[encoding](raw, self._limit + 1)
        except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
            raise Refusal(400, "bad-body", f"the body is not valid {encoding}: {error}") from None
        if len(plain) > self._limit:
            del plain
            raise self._too_large()
        return plain

    def _too_large(self) -> Refusal:
        return Refusal(413, "too-large", f"the body is larger than the limit of {self._limit:,} bytes (max_body_size)")


def _parse(raw: bytes, decode: Callable[[bytes], Json]) -> Json | None:
    try:
        return decode(raw)
    except RecursionError:
        raise too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        # JavaScript clients write half a surrogate pair when they cut a text. That is valid JSON, but not to msgspec.
        if "surrogate" in str(error) or _ENDS_AFTER_HALF_A_PAIR.search(raw[-12:]):
            return None
        raise Refusal(400, "bad-json", f"the body is not a valid JSON object: {error}") from None


def too_deep() -> Refusal:
    return Refusal(400, "too-deep", f"the body is nested too deeply; up to {MAX_NESTING} levels are always accepted")
