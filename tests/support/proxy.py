"""A running proxy, as a test sees it."""

import asyncio
import json
from dataclasses import dataclass

import aiohttp

from tests.support.provider import PATHS, request_for
from truehit.cache.report import build_report

Q = "How do I turn on dark mode?"
REWORDING = "how do I turn on dark mode"
PARAPHRASE = "How can I enable dark mode?"
"""Only the model can approve it."""
NEAR_MISS = "How do I turn on airplane mode?"


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def cache(self):
        return self.headers["x-truehit-cache"]

    @property
    def reason(self):
        return self.headers["x-truehit-reason"]

    @property
    def json(self):
        return json.loads(self.body)


class Running:
    def __init__(self, url, proxy, session: aiohttp.ClientSession):
        self.url, self.proxy, self.engine, self.session = url, proxy, proxy.engine, session

    async def send(self, path, body=None, *, method="POST", headers=None, key="sk-test-key-a"):
        headers = {"authorization": f"Bearer {key}", "content-type": "application/json", **(headers or {})}
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        async with self.session.request(method, self.url + path, data=data, headers=headers) as response:
            return Reply(response.status, response.headers, await response.read())

    async def ask(self, question, protocol="chat", *, headers=None, key="sk-test-key-a", **fields):
        return await self.send(PATHS[protocol], request_for(protocol, question, **fields), headers=headers, key=key)

    async def outcomes(self, *questions, **options):
        return [(await self.ask(question, **options)).cache for question in questions]

    async def indexed(self):
        """Whether every entry is in the store, with its vector."""
        await self.engine.flush()
        return not await self.engine.store.unembedded(self.engine.semantic.models.embedder.id, 1)

    async def report(self):
        await self.engine.flush()
        return await build_report(self.engine.store, self.engine.settings.prices)


async def until(condition, seconds=20):
    """Wait for something that happens in the background. The condition may be async."""
    async with asyncio.timeout(seconds):
        while not (await value if asyncio.iscoroutine(value := condition()) else value):
            await asyncio.sleep(0.02)
