"""The proxy's own errors, in the shape that the client's SDK expects."""

import msgspec
from aiohttp import web

from truehit.wire import CHAT, MESSAGES


class Refusal(Exception):
    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason

    def response(self, request: web.BaseRequest, outcome: str = "bypass") -> web.Response:
        speaks_anthropic = "anthropic-version" in request.headers or MESSAGES.path.removeprefix("/v1") in request.path
        body = (MESSAGES if speaks_anthropic else CHAT).error(self.status, f"truehit: {self}")
        headers = {"x-truehit-cache": outcome, "x-truehit-reason": self.reason}
        return web.Response(
            status=self.status, body=msgspec.json.encode(body), content_type="application/json", headers=headers
        )
