import asyncio
import random
from dataclasses import replace

import pytest

from truehit.verifier.prefixes import RULES, PrefixWarmer, SimulatedPrefixCache, chunks, rules_for

BLOCKS = RULES["blocks"]


def text(seed, tokens):
    return random.Random(seed).randbytes(tokens * 4)


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


class Request:
    """Stays in flight until it is told how it ends."""

    def __init__(self, warmer, segments, rules=BLOCKS, scope=None):
        self.sent = False
        self._succeeds = asyncio.Future()
        self.task = asyncio.create_task(self._run(warmer.turn(segments, rules, scope)))

    async def _run(self, gate):
        async with gate as turn:
            self.sent = True
            if await self._succeeds:
                turn.warmed()

    async def end(self, succeeds=True):
        self._succeeds.set_result(succeeds)
        await settle()


@pytest.mark.parametrize(("provider", "cold_calls"), [(name, 2 if name == "deepseek" else 1) for name in RULES])
async def test_a_fan_out_pays_for_its_prefix_as_seldom_as_the_provider_allows(provider, cold_calls):
    rules = replace(RULES[provider], settle_seconds=RULES[provider].settle_seconds / 1000)
    warmer, cache, shared = PrefixWarmer(), SimulatedPrefixCache(rules), text("shared", 20_000)

    async def send(number):
        prompt = shared + text(number, 100)
        async with warmer.turn([shared] if rules.breakpoints else chunks(prompt), rules) as turn:
            cached = cache.read(prompt, [len(shared)])
            await settle()
            cache.write(prompt, [len(shared)])
            turn.warmed()
        return cached

    cached = sorted(await asyncio.gather(*map(send, range(50))))
    assert cached[:cold_calls] == [0] * cold_calls
    assert cached[cold_calls] > 19_800


async def test_a_request_waits_only_for_its_own_prefix():
    warmer, a, b, c = PrefixWarmer(), text("a", 2000), text("b", 2000), text("c", 2000)
    prompts = [[a, b, b"1"], [a, b, b"2"], [a, c, b"1"], [a, c, b"2"], [b, a, b"1"], [b, a, b"2"]]
    requests = [Request(warmer, prompt) for prompt in prompts]
    await settle()
    assert [request.sent for request in requests] == [True, False, False, False, True, False]
    await requests[0].end()
    assert [request.sent for request in requests] == [True, True, True, False, True, False]


async def test_one_waiting_request_takes_over_from_a_failed_one():
    warmer = PrefixWarmer()
    requests = [Request(warmer, [text("a", 2000), bytes([n])]) for n in range(3)]
    await settle()
    await requests[0].end(succeeds=False)
    assert [request.sent for request in requests] == [True, True, False]
    requests[1].task.cancel()
    await settle()
    assert requests[2].sent


async def test_the_wait_is_bounded():
    warmer = PrefixWarmer(max_wait=0.01)
    async with warmer.turn([text("a", 2000)], BLOCKS), warmer.turn([text("a", 2000)], BLOCKS) as second:
        assert second.held


async def test_short_prefixes_and_other_scopes_are_not_held():
    warmer, a = PrefixWarmer(), text("a", 500)
    requests = [Request(warmer, [a], RULES["openai"]) for _ in range(2)]
    requests += [Request(warmer, [a], scope=tenant) for tenant in "xy"]
    await settle()
    assert all(request.sent for request in requests)


async def test_an_expired_prefix_is_warmed_again():
    warmer, a = PrefixWarmer(), text("a", 2000)
    async with warmer.turn([a], replace(BLOCKS, lifetime_seconds=-1)) as turn:
        turn.warmed()
    requests = [Request(warmer, [a]) for _ in range(2)]
    await settle()
    assert [request.sent for request in requests] == [True, False]


async def test_memory_is_bounded():
    warmer = PrefixWarmer(max_prefixes=10)
    for number in range(30):
        async with warmer.turn(chunks(text(number, 1000)), BLOCKS) as turn:
            turn.warmed()
    assert len(warmer) == 10


def test_deepseek_serves_a_prefix_to_the_third_request():
    cache, a = SimulatedPrefixCache(RULES["deepseek"]), text("a", 640)
    served = []
    for tail in b"BCD":
        served.append(cache.read(a + bytes([tail])))
        cache.write(a + bytes([tail]))
    assert served == [0, 0, 640]


def test_without_a_breakpoint_nothing_is_cached():
    cache, a = SimulatedPrefixCache(RULES["anthropic"]), text("a", 2000)
    cache.write(a)
    assert cache.read(a, [len(a)]) == 0


@pytest.mark.parametrize(
    ("url", "model", "name"),
    [
        ("http://gateway/v1", "deepseek-flash", "deepseek"),
        ("http://gateway/v1", "deepseek-ai/DeepSeek-V3", "blocks"),
        ("http://gateway/v1", "gpt-5.5", "openai"),
        ("http://gateway/v1", "gpt-5.6-mini", "openai-breakpoints"),
        ("http://gateway/v1", "gpt-6", "openai-breakpoints"),
        ("http://gateway/v1", "gpt-oss-20b", "blocks"),
        ("http://gateway", "claude-opus-5", "anthropic"),
    ],
)
def test_rules_follow_the_model(url, model, name):
    assert rules_for(url, model) == RULES[name]


def test_only_recent_endings_of_one_prefix_are_kept():
    cache, a = SimulatedPrefixCache(RULES["deepseek"]), text("a", 640)
    for number in range(100):
        cache.write(a + text(number, 10))
    assert [cache.read(a + text(number, 10)) for number in (0, 99)] == [640, 650]
