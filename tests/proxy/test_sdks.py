"""The official SDKs, pointed at the proxy."""

import json

import anthropic
import openai
import pytest

from tests.support.provider import ARGUMENTS, request_for
from tests.support.proxy import PARAPHRASE, Q

RICH = {"reasoning": "Think of the weather.", "tool": True, "text": "Let me look. ☀"}
FORMS = pytest.mark.parametrize("streams", [(False, False), (False, True), (True, False), (True, True)])


@pytest.fixture
async def gpt(proxy):
    async with openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key="sk-test", max_retries=0) as client:
        yield client


@pytest.fixture
async def claude(proxy):
    async with anthropic.AsyncAnthropic(base_url=proxy.url, api_key="sk-ant-test", max_retries=0) as client:
        yield client


@FORMS
async def test_chat_completions(gpt, provider, streams):
    provider.script.append(RICH)
    for stream in streams:
        if stream:
            options = {"include_usage": True}
            async with gpt.chat.completions.stream(**request_for("chat", Q), stream_options=options) as events:
                deltas = [event.delta async for event in events if event.type == "content.delta"]
                reply = await events.get_final_completion()
            assert "".join(deltas) == RICH["text"]
        else:
            reply = await gpt.chat.completions.create(**request_for("chat", Q))
        message = reply.choices[0].message
        assert (message.content, message.reasoning_content) == (RICH["text"], RICH["reasoning"])
        assert [(call.id, call.function.arguments) for call in message.tool_calls] == [
            ("call_1", ARGUMENTS),
            ("call_2", ARGUMENTS),
        ]
        assert (reply.choices[0].finish_reason, reply.usage.total_tokens) == ("tool_calls", 120)
        assert reply.x_vendor == {"region": "eu"}
    assert len(provider.calls) == 1


@FORMS
async def test_responses(gpt, provider, streams):
    provider.script.append(RICH)
    for stream in streams:
        if stream:
            async with gpt.responses.stream(**request_for("responses", Q)) as events:
                deltas = [event.delta async for event in events if event.type == "response.output_text.delta"]
                reply = await events.get_final_response()
            assert "".join(deltas) == RICH["text"]
        else:
            reply = await gpt.responses.create(**request_for("responses", Q))
        reasoning, _, call = reply.output
        assert (reply.output_text, call.arguments) == (RICH["text"], ARGUMENTS)
        assert (reasoning.summary[0].text, reasoning.encrypted_content) == (RICH["reasoning"], "sealed")
        assert (reply.usage.total_tokens, reply.x_vendor) == (120, {"region": "eu"})
    assert len(provider.calls) == 1


@FORMS
async def test_messages(claude, provider, streams):
    provider.script.append(RICH)
    for stream in streams:
        if stream:
            async with claude.messages.stream(**request_for("messages", Q)) as events:
                assert "".join([text async for text in events.text_stream]) == RICH["text"]
                reply = await events.get_final_message()
        else:
            reply = await claude.messages.create(**request_for("messages", Q))
        thinking, text, call = reply.content
        assert (thinking.thinking, thinking.signature) == (RICH["reasoning"], "signed")
        assert (text.text, call.input, reply.stop_reason) == (RICH["text"], json.loads(ARGUMENTS), "tool_use")
        assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.x_vendor) == (60, 20, {"region": "eu"})
    assert len(provider.calls) == 1


async def test_each_sdk_gets_semantic_hits(gpt, claude):
    calls = {"chat": gpt.chat.completions, "responses": gpt.responses, "messages": claude.messages}
    for protocol, resource in calls.items():
        await resource.create(**request_for(protocol, Q))
        hit = await resource.with_raw_response.create(**request_for(protocol, PARAPHRASE))
        assert hit.headers["x-truehit-cache"] == "semantic"


async def test_each_sdk_understands_the_proxys_errors(gpt, claude):
    bad = {"x-truehit-threshold": "high"}
    with pytest.raises(openai.BadRequestError) as caught:
        await gpt.chat.completions.create(**request_for("chat", Q), extra_headers=bad)
    assert caught.value.type == "invalid_request_error"
    with pytest.raises(anthropic.BadRequestError) as caught:
        await claude.messages.create(**request_for("messages", Q), extra_headers=bad)
    assert caught.value.body["type"] == "error"
    assert "x-truehit-threshold must be a number" in caught.value.body["error"]["message"]
