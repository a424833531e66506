"""What is bypassed, what is exact only, and who shares an answer."""

import json

import pytest

from tests.support.provider import PATHS, request_for
from tests.support.proxy import PARAPHRASE, REWORDING, Q

IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/webcam.png"}}


@pytest.mark.parametrize(
    ("protocol", "question", "options", "reason"),
    [
        ("chat", Q, {"n": 2}, "many-choices"),
        ("chat", Q, {"logprobs": True}, "logprobs"),
        ("responses", Q, {"include": ["message.output_text.logprobs"]}, "logprobs"),
        ("chat", Q, {"temperature": 0.7}, "temperature"),
        ("chat", Q, {"temperature": 0.7, "seed": -1}, "temperature"),
        ("chat", Q, {"headers": {"cache-control": "private, No-Store"}}, "no-store"),
        ("chat", Q, {"web_search_options": {}}, "provider-tool"),
        ("chat", [IMAGE, {"type": "text", "text": Q}], {}, "outside-content"),
        ("responses", Q, {"previous_response_id": "resp_1"}, "server-state"),
        ("responses", Q, {"conversation": "conv_1"}, "server-state"),
        ("responses", Q, {"background": True}, "server-state"),
        ("responses", Q, {"history": [{"type": "item_reference", "id": "msg_1"}]}, "server-state"),
        ("responses", Q, {"prompt_cache_options": {"prewarm": True}}, "side-effect"),
        ("messages", Q, {"container": "container_1"}, "server-state"),
        ("messages", Q, {"max_tokens": 0}, "side-effect"),
        ("chat", "16 characters", {"system": "Today is Monday. Generate a random password."}, "random-or-new"),
        ("messages", "Generate a random password", {}, "random-or-new"),
    ],
)
async def test_a_request_that_needs_a_fresh_answer_is_bypassed(proxy, protocol, question, options, reason):
    replies = [await proxy.ask(question, protocol, **options) for _ in range(2)]
    assert [(reply.cache, reply.reason) for reply in replies] == [("bypass", reason)] * 2
    assert (await proxy.report()).reasons["bypass"] == {reason: 2}


async def test_a_question_about_the_present_is_bypassed(proxy):
    assert await proxy.outcomes(*["What is the price of Bitcoin right now?"] * 2) == ["bypass"] * 2


@pytest.mark.parametrize("options", [{"temperature": 0}, {"temperature": 0.7, "seed": 0}, {"n": 1, "logprobs": False}])
async def test_a_repeatable_request_is_cached(proxy, options):
    assert await proxy.outcomes(Q, Q, **options) == ["miss", "exact"]


async def test_the_operator_can_opt_sampled_requests_in(start):
    assert await (await start(cache_sampled=True)).outcomes(Q, Q, temperature=1) == ["miss", "exact"]


async def test_a_tool_call_is_served_for_exact_hits_only(proxy, provider, protocol):
    provider.script.append({"tool": True})
    assert await proxy.outcomes(Q, Q, REWORDING, protocol=protocol) == ["miss", "exact", "miss"]


@pytest.mark.parametrize(
    ("protocol", "field", "item"),
    [("responses", "output", {"type": "web_search_call"}), ("messages", "content", {"type": "server_tool_use"})],
)
async def test_a_provider_tool_matters_only_when_the_answer_used_it(proxy, provider, protocol, field, item):
    provider.script.append({"edit": lambda reply: reply[field].append(item)})
    assert await proxy.outcomes(Q, Q, Q, protocol=protocol, tools=[{"type": "web_search"}]) == ["miss", "miss", "exact"]
    assert (await proxy.report()).reasons["not-stored"] == {"provider-tool": 1}


@pytest.mark.parametrize(
    "task",
    [
        {"system": "You are an expert at translating into French."},
        {
            "history": [
                {"role": "user", "content": "Fix my grammar from now on."},
                {"role": "assistant", "content": "OK"},
            ]
        },
    ],
)
async def test_a_translators_input_is_never_swapped_for_a_paraphrase(proxy, protocol, task):
    assert await proxy.outcomes(Q, PARAPHRASE, Q, protocol=protocol, **task) == ["miss", "miss", "exact"]


async def test_a_caller_can_ask_for_exact_hits_only(proxy):
    assert await proxy.outcomes(Q, PARAPHRASE) == ["miss", "semantic"]
    assert await proxy.outcomes(Q, PARAPHRASE, headers={"x-truehit-exact-only": "true"}) == ["exact", "miss"]


async def test_max_age_refuses_older_entries_in_both_tiers(proxy, clock):
    await proxy.outcomes(Q, PARAPHRASE)
    clock.advance(60)
    assert await proxy.outcomes(Q, PARAPHRASE, headers={"cache-control": "max-age=120"}) == ["exact", "semantic"]
    assert await proxy.outcomes(PARAPHRASE, headers={"cache-control": "max-age=30"}) == ["miss"]
    assert await proxy.outcomes(Q, headers={"cache-control": "max-age=0"}) == ["miss"]


@pytest.mark.parametrize(
    "other",
    [
        {"user": "bo"},
        {"safety_identifier": "bo"},
        {"metadata": {"user_id": "bo"}},
        {"headers": {"openai-project": "p"}},
        {"headers": {"x-truehit-namespace": "docs"}},
        {"headers": {"anthropic-beta": "b"}},
        {"headers": {"x-gateway-tenant": "t"}},
        {"model": "gpt-5-mini"},
    ],
    ids=str,
)
async def test_nothing_crosses_tenants_namespaces_or_settings(proxy, other):
    await proxy.ask(Q)
    assert await proxy.outcomes(REWORDING, **other) == ["miss"]
    assert await proxy.outcomes(Q, headers={"x-request-id": "1", "traceparent": "t"}) == ["exact"]


@pytest.mark.parametrize(("share", "expected"), [("key", ["exact", "miss"]), ("everyone", ["exact", "exact"])])
async def test_wider_sharing_is_opt_in(start, share, expected):
    proxy = await start(share=share)
    await proxy.ask(Q, user="al")
    assert [(await proxy.ask(Q, user="bo")).cache, (await proxy.ask(Q, key="other")).cache] == expected


async def test_another_upstream_shares_nothing(start, provider):
    first = await start()
    await first.ask(Q)
    await first.stop()
    assert await (await start(upstream=provider.url + "/other")).outcomes(Q) == ["miss"]


def claude_code_request(session, billing="cc_version=2.1.200; cc_entrypoint=cli; cch=1a2b3;", marked=True):
    mark = {"cache_control": {"type": "ephemeral"}} if marked else {}
    reminder = {"type": "text", "text": "<system-reminder>Today's date is 2027-01-02.</system-reminder>"}
    return request_for(
        "messages",
        [reminder, {"type": "text", "text": Q, **mark}],
        system=[{"type": "text", "text": f"x-anthropic-billing-header: {billing}"}, {"type": "text", "text": "Hi"}],
        metadata={"user_id": json.dumps({"device_id": "d", "account_uuid": "a", "session_id": session})},
    )


async def test_what_claude_code_varies_does_not_cost_the_hit(proxy, provider):
    first = claude_code_request("one")
    await proxy.send(PATHS["messages"], first, headers={"x-claude-code-session-id": "one"})
    second = claude_code_request("two", "cc_version=2.1.201; cc_entrypoint=cli;", marked=False)
    headers = {"x-claude-code-session-id": "two", "x-api-key": "sk-test-key-a"}
    assert (await proxy.send(PATHS["messages"], second, headers=headers)).cache == "exact"
    assert json.loads(provider.calls[0].body) == first


async def test_instructions_merged_into_the_billing_block_stay_in_the_key(proxy):
    for language in ("French", "German"):
        request = claude_code_request("one", f"cc_version=2;\nAnswer in {language}.")
        assert (await proxy.send(PATHS["messages"], request)).cache == "miss"


async def test_what_codex_varies_does_not_cost_the_hit_or_leak_into_it(proxy, provider):
    provider.script.append({"edit": lambda reply: reply.update(prompt_cache_key="one", metadata={"order": "17"})})

    def session(name):
        opening = {"type": "message", "id": f"msg_{name}", "role": "developer", "content": "Be careful."}
        return {"prompt_cache_key": name, "history": [opening], "headers": {"session_id": name}}

    await proxy.ask(Q, "responses", metadata={"order": "17"}, **session("one"))
    hit = await proxy.ask(Q, "responses", client_metadata={}, **session("two"))
    assert (hit.cache, hit.json["prompt_cache_key"], hit.json["metadata"]) == ("exact", "two", {})
