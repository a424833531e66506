import asyncio
import copy
import json

import pytest
from aiohttp import web

from tests.compact.conversations import FILE, conversation
from tests.support.provider import PATHS, reply_for, request_for
from truehit.proxy.prompts import Prompt
from truehit.proxy.warming import Warming
from truehit.wire import CHAT, MESSAGES, PROTOCOLS, RESPONSES

MANUAL = "Follow the manual closely. " * 400
MARK = {"cache_control": {"type": "ephemeral"}}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def test_a_long_system_prompt_gets_a_breakpoint_and_stays_the_same_prompt():
    body = request_for("messages", "Hello", system=MANUAL)
    before = copy.deepcopy(body)
    new = Warming(1).prepare(MESSAGES, body)
    assert new == {**body, "system": [text(MANUAL, **MARK)]}
    assert body == before
    assert Prompt(MESSAGES, new).data == Prompt(MESSAGES, body).data


def test_a_document_before_the_question_gets_one():
    new = Warming(1).prepare(MESSAGES, request_for("messages", [text(MANUAL), text("Summarise it.")]))
    assert new["messages"][0]["content"] == [text(MANUAL, **MARK), text("Summarise it.")]


def test_an_agent_turn_is_marked_to_its_end_with_at_most_four_breakpoints():
    new = Warming(1).prepare(MESSAGES, conversation("messages", ("ls", "a"), ("cat a", FILE), system=MANUAL))
    assert "cache_control" in new["messages"][-1]["content"][0]
    assert json.dumps(new).count("cache_control") == 3


def test_a_lone_prompt_is_marked_only_once_it_has_been_sent_before():
    warming, body = Warming(1), request_for("messages", MANUAL)
    assert warming.prepare(MESSAGES, body) is body
    assert warming.prepare(MESSAGES, body)["messages"][0]["content"] == [text(MANUAL, **MARK)]


def test_thinking_and_empty_text_are_never_marked():
    said = {"role": "assistant", "content": [{"type": "thinking", "thinking": MANUAL, "signature": "s"}, text("\n")]}
    body = request_for("messages", "Go on", history=[{"role": "user", "content": "Hi"}, said])
    assert Warming(1).prepare(MESSAGES, body) is body


def test_a_system_message_for_one_turn_is_never_marked():
    reminder = {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}
    body = request_for("messages", "Go on", history=[{"role": "user", "content": MANUAL}, reminder])
    assert Warming(1).prepare(MESSAGES, body)["messages"][:2] == [
        {"role": "user", "content": [text(MANUAL, **MARK)]},
        reminder,
    ]


@pytest.mark.parametrize(
    ("protocol", "body"),
    [
        (MESSAGES, request_for("messages", "Hello", system="Too short to cache.")),
        (MESSAGES, request_for("messages", [text("Hello", **MARK)], system=MANUAL)),
        (MESSAGES, request_for("messages", [{"type": "tool_result", "content": [text("a", **MARK)]}], system=MANUAL)),
        (MESSAGES, request_for("messages", "Hello", system=MANUAL, **MARK)),
        (MESSAGES, {"model": "claude-sonnet-4-5", "messages": [3, {"role": "user", "content": [None]}], "tools": 1}),
        (CHAT, request_for("chat", "Hello", system=MANUAL)),
        (CHAT, request_for("chat", "Hello", system=MANUAL, model="claude-sonnet-4-5")),
        (CHAT, request_for("chat", "Hi", system=MANUAL, model="gpt-5.6", prompt_cache_options={"mode": "explicit"})),
    ],
)
def test_other_requests_are_left_alone(protocol, body):
    assert Warming(1).prepare(protocol, body) is body


def test_openai_models_that_need_breakpoints_get_them():
    body = request_for("responses", "Hi", history=[{"role": "developer", "content": MANUAL}], model="gpt-5.6")
    marked = {"type": "input_text", "text": MANUAL, "prompt_cache_breakpoint": {"mode": "explicit"}}
    assert Warming(1).prepare(RESPONSES, body)["input"][0]["content"] == [marked]


class Gate:
    """A provider that answers once it is opened, and notes what had arrived by then."""

    def __init__(self, provider, protocol, *, first_status=200):
        self.provider, self.protocol, self.status = provider, protocol, first_status
        self.open = asyncio.Event()
        provider.script.extend([self.answer] * 10)

    async def answer(self, request):
        status, self.status = self.status, 200
        await self.open.wait()
        return web.json_response(reply_for(self.protocol, "Done"), status=status)

    async def fan_out(self, proxy, keys):
        bodies = [request_for(self.protocol, f"Part {n}", system=MANUAL, temperature=1) for n in range(len(keys))]
        sent = asyncio.gather(*(proxy.send(PATHS[self.protocol], b, key=k) for b, k in zip(bodies, keys, strict=True)))
        while not self.provider.calls:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.3)
        early = len(self.provider.calls)
        self.open.set()
        return early, sorted(reply.status for reply in await sent)


async def test_the_rest_wait_for_the_first(start, provider, protocol):
    proxy = await start(warm_prefixes=True)
    assert await Gate(provider, protocol).fan_out(proxy, "aaaaa") == (1, [200] * 5)


async def test_a_failed_first_request_does_not_strand_the_rest(start, provider):
    proxy = await start(warm_prefixes=True)
    assert await Gate(provider, "chat", first_status=500).fan_out(proxy, "aaa") == (1, [200, 200, 500])


async def go(warming, scope, **fields):
    async with warming.turn(PROTOCOLS["chat"], request_for("chat", "Hi", system=MANUAL, **fields), "", scope) as turn:
        await asyncio.sleep(0.05)
        return turn.held


async def test_only_requests_that_share_a_provider_cache_wait_and_not_for_ever():
    warming = Warming(0.01)
    others = go(warming, b"b"), go(warming, b"a", model="gpt-4.1"), go(warming, b"a", prompt_cache_key="k")
    assert await asyncio.gather(go(warming, b"a"), go(warming, b"a"), *others) == [False, True, False, False, False]
