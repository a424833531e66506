"""A provider whose every answer names the request it is for, and that misbehaves at seeded moments."""

import asyncio
import json
import re
from random import Random

from aiohttp import web

from tests.support.provider import PATHS, frames_for, reply_for

FAULTS = ("stall", "reset", "429", "cut", "cut-cleanly")
_MEANING = re.compile(r"\b(enable|disable) feature (\d+)\b")


def answer_to(key: str, protocol: str, question: str) -> str:
    """The one right answer. All wordings of a question share it."""
    found = _MEANING.search(question)
    assert found, question
    return f"<{key} {protocol} {found[1]} {found[2]}> Open the settings, and follow the steps. <end>"


class HostileProvider:
    def __init__(self, seed: int) -> None:
        self.fault_rate = 0.0
        self.calls = 0
        self.streams_may_end = asyncio.Event()
        self.streams_may_end.set()
        self._random = Random(seed)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        protocol = next(name for name, path in PATHS.items() if path == request.path)
        body = await request.json()
        self.calls += 1
        question = (body.get("messages") or body["input"])[-1]["content"]
        reply = reply_for(protocol, answer_to(request.headers["authorization"].split()[1], protocol, question))
        stream = body.get("stream")
        data = b"".join(frames_for(protocol, reply)) if stream else json.dumps(reply).encode()
        kind = "text/event-stream" if stream else "application/json"
        fault = self._random.choice(FAULTS) if self._random.random() < self.fault_rate else None
        if fault == "429":
            return web.json_response({"error": {"message": "slow down"}}, status=429, headers={"retry-after": "1"})
        if not (fault or stream):
            return web.Response(body=data, content_type=kind)
        response = web.StreamResponse(headers={"content-type": kind})
        cut = self._random.randrange(1, len(data))
        if fault != "reset":
            await response.prepare(request)
            await response.write(data[:cut])
        if fault == "stall":
            await asyncio.sleep(60)
        elif fault in ("reset", "cut") and request.transport:
            request.transport.abort()
        elif not fault:
            await self.streams_may_end.wait()
            await response.write(data[cut:])
        return response
