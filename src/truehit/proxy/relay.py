"""Pass the upstream's reply to the client as it comes, while a tap reads it."""

import asyncio
from collections.abc import Callable

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from truehit.cache.lookup import Flight
from truehit.proxy.upstream import UPSTREAM_FAILURES
from truehit.wire.tap import Tap

# A slow client gets this much buffer before it holds up the upstream, and with it any twins that wait for the reply.
_BUFFER_FOR_TWINS_BYTES = 4 * 2**20
_SMALL_REPLY_BYTES = 2**16


class Relay:
    def __init__(self, request: web.Request, flight: Flight | None, patience: float) -> None:
        self.request, self._flight, self._patience = request, flight, patience
        self._client_left = False

    async def run(
        self,
        source: aiohttp.ClientResponse,
        headers: CIMultiDict[str],
        tap: Tap | None,
        done: Callable[[], None],
        on_first_byte: Callable[[], None] | None,
    ) -> web.StreamResponse:
        """`done` is called before the client gets the reply's last byte, so that its next request finds the entry."""
        if source.content.is_eof() and source.content.total_bytes <= _SMALL_REPLY_BYTES and source.method != "HEAD":
            body = await source.read()
            if on_first_byte:
                on_first_byte()
            if tap:
                tap.feed(body)
                tap.end()
            done()
            return web.Response(status=source.status, reason=source.reason, headers=headers, body=body)

        response = web.StreamResponse(status=source.status, reason=source.reason, headers=headers)
        if self._flight and self.request.transport:
            self.request.transport.set_write_buffer_limits(_BUFFER_FOR_TWINS_BYTES)
        await self._write(response, b"")
        try:
            async for chunk in source.content.iter_any():
                # A queued request gets keep-alive comments or blank lines long before its prompt is read.
                if on_first_byte and b"{" in chunk:
                    on_first_byte()
                    on_first_byte = None
                if tap:
                    tap.feed(chunk)
                    if source.content.at_eof():
                        tap.end()
                    if tap.complete:
                        done()
                await self._write(response, chunk)
                if self._client_left and not (self._flight and self._flight.followers):
                    return response
        except UPSTREAM_FAILURES:
            # The client must see the break too. A clean end would pass a part off as the whole.
            self._hang_up()
            return response
        if tap and not tap.complete:
            tap.end()
        return response

    async def _write(self, response: web.StreamResponse, chunk: bytes) -> None:
        if self._client_left:
            return
        try:
            async with asyncio.timeout(self._patience):
                await (response.write(chunk) if response.prepared else response.prepare(self.request))
        except (ConnectionError, TimeoutError):
            self._client_left = True
            if self.request.transport:
                self.request.transport.abort()

    def _hang_up(self) -> None:
        if self.request.transport:
            self.request.transport.close()
