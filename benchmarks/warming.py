"""Uncached input when 50 requests on one 20,000-token prefix reach the real proxy at once.

The provider is simulated: it stores a prefix when it starts to answer, or later if its rules say so.

    python -m benchmarks.warming
"""

import asyncio
import random
import time
from itertools import accumulate

import aiohttp
from aiohttp import web

from benchmarks import servers
from truehit.usage import estimate_tokens
from truehit.verifier.prefixes import RULES, PrefixRules, SimulatedPrefixCache

REQUESTS, PREFIX_TOKENS, SECONDS_TO_READ = 50, 20_000, 1.0
MODELS = {
    "anthropic": "claude-sonnet-4-5",
    "openai": "gpt-5",
    "openai-breakpoints": "gpt-5.6",
    "gemini": "gemini-2.5-flash",
    "deepseek": "deepseek-v4-flash",
    "blocks": "qwen3-32b",
}
WORDS = random.Random(0).choices(["the", "clause", "party", "shall", "notice", "within", "days"], k=PREFIX_TOKENS)
PREFIX = " ".join(WORDS)[: 4 * PREFIX_TOKENS]
QUESTIONS = [f"{number}: what does this clause oblige each party to do? " * 4 for number in range(REQUESTS)]


class Provider:
    """It reads prompts and breakpoints itself, so that it does not share the proxy's view of them."""

    def __init__(self, rules: PrefixRules) -> None:
        self.rules, self.cache, self.uncached = rules, SimulatedPrefixCache(rules), 0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        body = await request.json()
        contents = [body.get("system", []), *(message["content"] for message in body["messages"])]
        blocks = [block for each in contents for block in ([{"text": each}] if isinstance(each, str) else each)]
        prompt = "".join(block["text"] for block in blocks).encode()
        ends = accumulate(len(block["text"]) for block in blocks)
        marks = [end for end, block in zip(ends, blocks, strict=True) if block.keys() - {"type", "text"}]
        if self.rules is RULES["openai-breakpoints"]:
            marks.append(len(prompt))
        self.uncached += estimate_tokens(len(prompt)) - self.cache.read(prompt, marks)
        await asyncio.sleep(SECONDS_TO_READ)
        # Just inside the time that the rules allow.
        asyncio.get_running_loop().call_later(0.9 * self.rules.settle_seconds, self.cache.write, prompt, marks)
        return web.json_response({})


async def fan_out(name: str, *options: str) -> tuple[int, float]:
    provider, port = Provider(RULES[name]), servers.free_port()
    runner = web.ServerRunner(web.Server(provider.handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    with servers.truehit(f"http://127.0.0.1:{port}", "--exact-only", *options) as proxy:
        async with aiohttp.ClientSession(proxy.url, raise_for_status=True) as session:

            async def ask(question: str) -> None:
                body = {"model": MODELS[name], "messages": [{"role": "user", "content": question}]}
                if name == "anthropic":
                    path, body = "/v1/messages", {**body, "system": PREFIX}
                else:
                    path = "/v1/chat/completions"
                    body["messages"].insert(0, {"role": "system", "content": PREFIX})
                await (await session.post(path, json=body)).read()

            started = time.perf_counter()
            await asyncio.gather(*map(ask, QUESTIONS))
            seconds = time.perf_counter() - started
    await runner.cleanup()
    return provider.uncached, seconds


async def main() -> None:
    print("| Rules | Floor | Without warming | With warming | Above the floor | Seconds, without and with |")
    for name in MODELS:
        floor = RULES[name].calls_to_warm * PREFIX_TOKENS + sum(estimate_tokens(len(each)) for each in QUESTIONS)
        (cold, quick), (warm, slow) = await fan_out(name), await fan_out(name, "--warm-prefixes")
        print(f"| {name} | {floor:,} | {cold:,} | {warm:,} | {warm / floor - 1:.1%} | {quick:.1f}, {slow:.1f} |")


if __name__ == "__main__":
    asyncio.run(main())
