"""Mixed traffic from several tenants, with every reply checked against the request that it should answer."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from random import Random
from time import monotonic

import aiohttp

from benchmarks.faults.provider import answer_to
from tests.support.provider import PATHS, request_for

TENANTS = ("key-a", "key-b", "key-c", "key-d")
WORDINGS = ("How do I {} feature {}?", "how do I {} feature {}", "What is the way to {} feature {}?")
_ENDINGS = {"chat": "data: [DONE]", "responses": "event: response.completed", "messages": "event: message_stop"}


@dataclass(frozen=True)
class Ask:
    key: str
    protocol: str
    question: str
    stream: bool = False
    namespace: str = ""


@dataclass
class Traffic:
    session: aiohttp.ClientSession
    random: Random
    features: int = 100
    url: str = ""
    outcomes: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    """What must never happen."""
    answered: list[tuple[float, Ask, str]] = field(default_factory=list)
    """The time, request and outcome of each whole reply, while `remember` is set."""
    remember: bool = False
    last_hit_id: str = ""

    def draw(self) -> Ask:
        choose = self.random.choice
        question = choose(WORDINGS).format(choose(("enable", "disable")), self.random.randrange(self.features))
        return Ask(choose(TENANTS), choose(list(PATHS)), question, self.random.random() < 0.5)

    async def send(self, ask: Ask, manner: str = "prompt", headers: dict[str, str] | None = None) -> str:
        """Returns the cache's outcome for a whole reply, or else what became of the request."""
        request = request_for(ask.protocol, ask.question, stream=ask.stream)
        headers = {"authorization": f"Bearer {ask.key}", "x-truehit-namespace": ask.namespace, **(headers or {})}
        try:
            async with (
                asyncio.timeout(self.random.random() / 100 if manner == "leaves" else None),
                self.session.post(self.url + PATHS[ask.protocol], json=request, headers=headers) as response,
            ):
                body = b""
                while manner == "slow" and (piece := await response.content.read(500)):
                    body += piece
                    await asyncio.sleep(0.01)
                outcome = self._check(ask, response, (body + await response.read()).decode(errors="replace"))
        except (aiohttp.ClientError, TimeoutError):
            outcome = "broken"
        self.outcomes[outcome] += 1
        if self.remember and outcome in ("exact", "semantic", "miss"):
            self.answered.append((monotonic(), ask, outcome))
        return outcome

    def _check(self, ask: Ask, response: aiohttp.ClientResponse, body: str) -> str:
        outcome = response.headers.get("x-truehit-cache", "")
        if response.status != 200:
            if response.status not in (429, 502, 504):
                self.faults.append(f"status {response.status} for {ask}: {body}")
            return "error"
        is_hit, text = outcome in ("exact", "semantic"), _text_of(ask, body)
        if text is None and not is_hit:
            return "broken"
        if text != answer_to(ask.key, ask.protocol, ask.question):
            self.faults.append(f"{outcome} for {ask}: {text!r}")
        self.outcomes["shed"] += response.headers["x-truehit-reason"] in ("overloaded", "deadline")
        self.last_hit_id = response.headers.get("x-truehit-id", self.last_hit_id)
        return outcome

    async def run(self, requests: int, clients: int = 16, *, unruly: bool = False) -> Counter[str]:
        """Send so many requests, and return their outcomes."""
        before, turns = self.outcomes.copy(), iter(range(requests))
        manners = ("prompt",) * 8 + (("leaves", "slow") if unruly else ())

        async def client() -> None:
            for _ in turns:
                if await self.send(self.draw(), self.random.choice(manners)) == "broken":
                    await asyncio.sleep(0.01)

        await asyncio.gather(*(client() for _ in range(clients)))
        return self.outcomes - before

    @asynccontextmanager
    async def in_background(self) -> AsyncIterator[None]:
        running = asyncio.create_task(self.run(100_000, unruly=True))
        try:
            yield
        finally:
            running.cancel()
            await asyncio.wait([running])


def _text_of(ask: Ask, body: str) -> str | None:
    """The answer's text, read without truehit's parsers. None if the reply is not whole."""
    if not ask.stream:
        try:
            return re.findall(r'"(?:text|content)": "([^"]*)"', json.dumps(json.loads(body)))[-1]
        except ValueError:
            return None
    if not body.endswith("\n\n") or not body.rstrip().rpartition("\n\n")[2].startswith(_ENDINGS[ask.protocol]):
        return None
    field = {"chat": "content", "responses": "delta", "messages": "text"}[ask.protocol]
    return "".join(re.findall(rf'"{field}": ?"([^"]*)"', body))
