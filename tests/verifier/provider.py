"""A provider on loopback: Chat Completions and Gemini replies with logprobs, behind a simulated prefix cache."""

import asyncio
import math
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from threading import Thread

import msgspec
from aiohttp import web

from truehit.usage import estimate_tokens
from truehit.verifier.prefixes import RULES, SimulatedPrefixCache
from truehit.verifier.scale import LETTERS


def certain(text):
    """A token is its sampled text and the probabilities of the likely ones."""
    return text, {text: 1.0}


def graded(tag, reward):
    """A tag whose two likeliest letters have exactly this expectation."""
    place = (1 - reward) * 19
    better = min(int(place), 18)
    odds = {f" {LETTERS[better]}": 1 - (place - better), f" {LETTERS[better + 1]}": place - better}
    return [certain(f"\n<{tag}"), certain(">"), (max(odds, key=odds.get), odds), certain(" </"), certain(f"{tag}>")]


def by_quality(request):
    """Grade each trajectory or step by the `quality=` written in it."""
    text = request.prompt
    tokens = [certain("Weighed.")]
    for tag in re.findall(r"<(score_[AB]|after_step_\d+)> X ", text):
        section = tag.replace("score", "trajectory").removeprefix("after_")
        body = text[text.index(f"<{section}>") : text.index(f"</{section}>")]
        tokens += graded(tag, float(found[1]) if (found := re.search(r"quality=(\d\.?\d*)", body)) else 0.5)
    return tokens


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    prompt: str
    """The text of all its messages."""
    marks: list


@dataclass
class Provider:
    """`answer` takes a Request and returns tokens, or a whole response."""

    answer: object = by_quality
    rules: object = RULES["blocks"]
    latency: float = 0.0
    models: tuple = ("fake",)
    keep_requests: bool = True
    url: str = ""
    requests: list = field(default_factory=list)
    received: int = 0
    calls: int = 0
    """Those answered with tokens."""
    input_tokens: int = 0
    cached_tokens: int = 0
    floor_tokens: int = 0
    """The uncached input that the same requests would have had, sent one at a time."""
    most_in_flight: int = 0

    def __post_init__(self):
        self._cache, self._ideal = SimulatedPrefixCache(self.rules), SimulatedPrefixCache(self.rules)
        self._in_flight = 0

    @contextmanager
    def serving(self):
        """Serve from a thread of its own, so that sync and async clients can both call it."""
        app = web.Application(client_max_size=2**28)
        app.router.add_get("/{tail:.*}models", self._list_models)
        app.router.add_route("*", "/{tail:.*}", self._complete)
        runner, loop = web.AppRunner(app, access_log=None, shutdown_timeout=0.1), asyncio.new_event_loop()
        thread = Thread(target=loop.run_forever, daemon=True)
        thread.start()

        async def start():
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()

        asyncio.run_coroutine_threadsafe(start(), loop).result()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _list_models(self, _):
        return web.json_response({"object": "list", "data": [{"id": name} for name in self.models]})

    async def _complete(self, http):
        request = _read(http, msgspec.json.decode(await http.read() or b"{}"))
        self.received += 1
        if self.keep_requests:
            self.requests.append(request)
        tokens = self.answer(request)
        if isinstance(tokens, web.Response):
            return tokens
        where = request.prompt.encode(), request.marks, request.body.get("prompt_cache_key")
        size, cached = estimate_tokens(len(where[0])), self._cache.read(*where)
        self.floor_tokens += size - self._ideal.read(*where)
        self._ideal.write(*where)
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        await asyncio.sleep(self.latency)
        self._in_flight -= 1
        self._cache.write(*where)
        self.calls += 1
        self.input_tokens += size
        self.cached_tokens += cached
        build = gemini_reply if "contents" in request.body else chat_reply
        return web.Response(body=msgspec.json.encode(build(tokens, size, cached)), content_type="application/json")


def _read(http, body):
    blocks = []
    for message in body.get("messages") or body.get("contents") or []:
        content = message.get("content", message.get("parts"))
        blocks += [{"text": content}] if isinstance(content, str) else content
    texts = [block.get("text") or str(block) for block in blocks]
    ends = accumulate(len(text.encode()) for text in texts)
    marks = [end for end, block in zip(ends, blocks, strict=True) if "prompt_cache_breakpoint" in block]
    return Request(http.path, {k.lower(): v for k, v in http.headers.items()}, body, "".join(texts), marks)


def _logprob(probability):
    return math.log(probability) if probability > 0 else -9999.0


def chat_reply(tokens, size=None, cached=0, finish_reason="stop"):
    def entry(text, probability):
        return {"token": text, "logprob": _logprob(probability), "bytes": list(text.encode())}

    positions = [
        {**entry(text, odds[text]), "top_logprobs": [entry(*likely) for likely in odds.items()]}
        for text, odds in tokens
    ]
    message = {"role": "assistant", "content": "".join(text for text, _ in tokens)}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": {"content": positions}}
    usage = size and {
        "prompt_tokens": size,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens": len(tokens),
        "total_tokens": size + len(tokens),
    }
    return {"id": "1", "object": "chat.completion", "created": 0, "model": "fake", "choices": [choice], "usage": usage}


def gemini_reply(tokens, size, cached):
    def entry(text, probability):
        return {"token": text} | ({} if probability == 1 else {"logProbability": _logprob(probability)})

    candidate = {
        "content": {"role": "model", "parts": [{"text": "".join(text for text, _ in tokens)}]},
        "finishReason": "STOP",
        "logprobsResult": {
            "chosenCandidates": [entry(text, odds[text]) for text, odds in tokens],
            "topCandidates": [{"candidates": [entry(*likely) for likely in odds.items()]} for _, odds in tokens],
        },
    }
    counts = {"promptTokenCount": size, "candidatesTokenCount": len(tokens), "cachedContentTokenCount": cached}
    return {"candidates": [candidate], "usageMetadata": {name: count for name, count in counts.items() if count}}
