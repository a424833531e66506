"""The client side: one call to the provider, with no retry."""

from contextlib import AbstractAsyncContextManager

import aiohttp
import msgspec
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from truehit.cache.request import CREDENTIAL_HEADERS
from truehit.network import proxy_for
from truehit.proxy.errors import Refusal
from truehit.proxy.settings import Settings
from truehit.wire import Json, Protocol
from truehit.wire.tap import JsonTap, StreamTap, Tap

UPSTREAM_FAILURES = (aiohttp.ClientError, TimeoutError)
_CONNECT_TIMEOUT_SECONDS = 10
_HOP_BY_HOP = ("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade")
_NOT_FORWARDED = (
    *_HOP_BY_HOP,
    *("host", "content-length", "expect", "accept-encoding", "proxy-authorization", "proxy-connection"),
    *("x-truehit-namespace", "x-truehit-exact-only", "x-truehit-threshold"),
)


class Call(msgspec.Struct):
    method: str
    root: str
    url: str
    headers: CIMultiDictProxy[str]
    body: bytes
    rewritten: bool = False
    """The body is no longer the client's, and is not compressed."""
    bytes_compacted: int = 0

    def rewrite(self, body: Json) -> None:
        self.body, self.rewritten = msgspec.json.encode(body), True


class Upstream:
    def __init__(self, settings: Settings) -> None:
        self._key = settings.upstream_key
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT_SECONDS, sock_read=settings.upstream_timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("user-agent", "accept", "content-type"),
        )

    async def aclose(self) -> None:
        await self._session.close()

    def send(self, call: Call) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        headers = _without(call.headers, _NOT_FORWARDED)
        # The proxy reads each reply, and a compressed stream would reach the client in bursts.
        headers["accept-encoding"] = "identity"
        if call.rewritten:
            headers.popall("content-encoding", None)
        if self._key:
            for name in CREDENTIAL_HEADERS:
                if name in headers:
                    headers[name] = f"Bearer {self._key}" if name == "authorization" else self._key
        return self._session.request(
            call.method,
            URL(call.url, encoded=True),
            headers=headers,
            data=call.body or None,
            allow_redirects=False,
            proxy=proxy_for(call.root),
        )


def reply_headers(response: aiohttp.ClientResponse) -> CIMultiDict[str]:
    headers = _without(response.headers, _HOP_BY_HOP)
    if headers.get("content-encoding", "").lower() in ("gzip", "deflate", "br", "zstd"):
        del headers["content-encoding"]
        headers.popall("content-length", None)
    return headers


def tap_for(response: aiohttp.ClientResponse, protocol: Protocol | None, *, asked_for_stream: bool) -> Tap | None:
    if response.status != 200:
        return None
    kind = response.headers.get("content-type", "")
    if "json" in kind:
        return JsonTap()
    if protocol:
        return StreamTap(protocol) if asked_for_stream or "event-stream" in kind else JsonTap()
    return None


def failure(call: Call, error: Exception) -> Refusal:
    # The origin alone, and not every error's text: a URL's user or query may hold a key.
    origin = URL(call.root).origin()
    if isinstance(error, aiohttp.SocketTimeoutError):
        return Refusal(504, "upstream-timeout", f"the upstream {origin} did not answer in time (upstream_timeout)")
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
    return Refusal(502, "upstream-unreachable", f"could not reach the upstream {origin}: {cause}")


def _without(headers: CIMultiDictProxy[str], names: tuple[str, ...]) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in (*names, *headers.get("connection", "").replace(" ", "").split(",")):
        kept.popall(name, None)
    return kept
