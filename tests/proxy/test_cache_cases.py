"""Request sequences that other caches are known to have got wrong."""

import asyncio
import json
import threading

import pytest
from aiohttp import web

from tests.support.provider import PATHS, request_for
from tests.support.proxy import NEAR_MISS, PARAPHRASE, REWORDING, Q, until

pytestmark = pytest.mark.every_store


async def test_a_paraphrase_gets_the_first_answer(proxy, provider, protocol):
    await proxy.ask(Q, protocol)
    first, again = await proxy.ask(PARAPHRASE, protocol), await proxy.ask(PARAPHRASE, protocol)
    assert (first.cache, first.reason, again.cache, again.reason) == ("semantic", "model", "semantic", "remembered")
    assert b"Answer 1" in first.body
    assert float(first.headers["x-truehit-probability"]) >= proxy.engine.semantic.threshold
    assert len(provider.calls) == 1


@pytest.mark.parametrize("second", [Q, PARAPHRASE])
async def test_another_system_prompt_misses(proxy, protocol, second):
    await proxy.ask(Q, protocol, system="Be brief.")
    assert (await proxy.ask(second, protocol, system="Be thorough.")).cache == "miss"


@pytest.mark.parametrize("second", [Q, PARAPHRASE])
async def test_another_key_misses(proxy, second):
    await proxy.ask(Q, key="key-a")
    assert (await proxy.ask(second, key="key-b")).cache == "miss"


async def test_the_same_follow_up_in_another_conversation_misses(proxy, protocol):
    for person in ("Einstein", "Mozart"):
        history = [{"role": "user", "content": f"Who was {person}?"}, {"role": "assistant", "content": "A genius."}]
        assert (await proxy.ask("When was he born?", protocol, history=history)).cache == "miss"


async def test_an_unknown_field_is_part_of_the_key(proxy, protocol):
    assert [(await proxy.ask(Q, protocol, novelty=value)).cache for value in (1, 2, 1)] == ["miss", "miss", "exact"]


async def test_a_tool_result_misses_the_tool_call_that_asked_for_it(proxy, provider):
    provider.script.append({"tool": True})
    call = (await proxy.ask(Q)).json["choices"][0]["message"]
    body = request_for("chat", Q)
    body["messages"] += [call, {"role": "tool", "tool_call_id": "call_1", "content": "Settings"}]
    assert (await proxy.send(PATHS["chat"], body)).cache == "miss"


async def test_another_schema_misses(proxy):
    for field in ("city", "population"):
        schema = {"name": "answer", "schema": {"type": "object", "properties": {field: {"type": "string"}}}}
        assert (await proxy.ask(Q, response_format={"type": "json_schema", "json_schema": schema})).cache == "miss"


@pytest.mark.parametrize(
    "pair",
    [
        ("Turn on dark mode", "Turn off dark mode"),
        ("What is 1+1?", "What is 21+1?"),
        ("Trains from London to Paris", "Trains from Paris to London"),
    ],
)
async def test_a_near_miss_is_refused(proxy, pair):
    await proxy.ask(pair[0])
    second = await proxy.ask(pair[1])
    assert second.cache == "miss"
    assert second.reason.startswith("refused-")


async def test_questions_after_a_long_shared_text_miss(proxy):
    shared = ("The warehouse ships parcels on weekdays, and returns go to the depot. " * 60)[:4000]
    assert await proxy.outcomes(shared + " Who pays for returns?", shared + " Where is the depot?") == ["miss"] * 2


@pytest.mark.parametrize("status", [400, 200])
async def test_an_error_is_relayed_and_never_stored(proxy, provider, protocol, status):
    body = b'{"error":  {"message": "no such model"}}'

    async def fail(_):
        return web.Response(status=status, body=body, content_type="application/json", headers={"retry-after": "3"})

    provider.script.append(fail)
    reply = await proxy.ask(Q, protocol)
    assert (reply.status, reply.body, reply.headers["retry-after"]) == (status, body, "3")
    assert (await proxy.ask(Q, protocol)).cache == "miss"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("answer", [{"stop": "length"}, {"stop": "content_filter"}, {"text": ""}])
async def test_an_unfinished_or_empty_answer_is_not_stored(proxy, provider, protocol, answer, stream):
    provider.script.append(answer)
    assert await proxy.outcomes(Q, Q, Q, protocol=protocol, stream=stream) == ["miss", "miss", "exact"]


async def test_a_stream_without_its_terminal_event_is_not_stored_or_completed(proxy, provider, protocol):
    sent = []
    provider.script.append({"frames": lambda frames: sent.extend(frames[:-1]) or sent})
    assert (await proxy.ask(Q, protocol, stream=True)).body == b"".join(sent)
    assert (await proxy.ask(Q, protocol, stream=True)).cache == "miss"


async def test_a_replayed_stream_keeps_the_reasoning(proxy, provider, protocol):
    provider.script.append({"reasoning": "It is under Settings."})
    await proxy.ask(Q, protocol, stream=True)
    replay = await proxy.ask(Q, protocol, stream=True)
    assert replay.cache == "exact"
    assert b"It is under Settings." in replay.body


@pytest.mark.parametrize("stream_first", [False, True])
async def test_a_hit_comes_in_the_form_asked_for(proxy, protocol, stream_first):
    await proxy.ask(Q, protocol, stream=stream_first)
    hit = await proxy.ask(Q, protocol, stream=not stream_first)
    assert hit.cache == "exact"
    assert hit.headers["content-type"].startswith("application/json" if stream_first else "text/event-stream")
    assert b"Answer 1" in hit.body


async def test_reordered_keys_hit(proxy, protocol):
    body = request_for(protocol, Q)
    await proxy.send(PATHS[protocol], body)
    reordered = json.loads(json.dumps(body), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    assert (await proxy.send(PATHS[protocol], json.dumps(reordered, indent=2).encode())).cache == "exact"


async def test_a_long_conversation_hits(proxy, protocol):
    history = [{"role": ("assistant", "user")[turn % 2], "content": f"Turn {turn}"} for turn in range(29)]
    assert await proxy.outcomes(Q, Q, protocol=protocol, history=history) == ["miss", "exact"]


async def test_each_hit_has_a_fresh_id(proxy, protocol):
    assert len({(await proxy.ask(Q, protocol)).json["id"] for _ in range(3)}) == 3


async def test_a_response_that_the_provider_keeps_has_its_own_id_and_no_semantic_hits(proxy):
    replies = [await proxy.ask(question, "responses", store=True) for question in (Q, Q, PARAPHRASE)]
    assert [(reply.cache, reply.json["id"]) for reply in replies] == [
        ("miss", "resp_1"),
        ("exact", "resp_1"),
        ("miss", "resp_2"),
    ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("leader_leaves", [False, True])
async def test_twenty_identical_requests_make_one_call(proxy, provider, stream, leader_leaves):
    provider.script.append({"gate": (gate := asyncio.Event())})
    leader = asyncio.create_task(proxy.ask(Q, stream=stream))
    await until(lambda: provider.calls)
    followers = asyncio.gather(*(proxy.ask(Q, stream=stream) for _ in range(19)))
    await until(lambda: sum(flight.followers for flight in proxy.engine.flights.values()) == 19)
    if leader_leaves:
        leader.cancel()
        await asyncio.sleep(0.1)
    gate.set()
    assert all(b"Answer 1" in reply.body and reply.reason == "coalesced" for reply in await followers)
    await asyncio.wait([leader])
    assert len(provider.calls) == 1
    assert not proxy.engine.flights


async def test_an_entry_expires_by_age_however_often_it_is_used(start, clock):
    proxy = await start(ttl="10s")
    outcomes = []
    for _ in range(4):
        outcomes += await proxy.outcomes(Q)
        clock.advance(5)
    assert outcomes == ["miss", "exact", "miss", "exact"]


async def test_no_cache_refreshes_the_entry(proxy):
    await proxy.ask(Q)
    refreshed = await proxy.ask(Q, headers={"cache-control": "no-cache"})
    assert (refreshed.cache, refreshed.reason) == ("miss", "no-cache")
    assert b"Answer 2" in (await proxy.ask(Q)).body


async def test_a_caller_can_only_tighten_the_threshold(proxy):
    await proxy.ask(Q)
    looser = await proxy.ask(NEAR_MISS, headers={"x-truehit-threshold": "0"})
    assert looser.cache == "miss"
    assert (await proxy.ask(PARAPHRASE)).cache == "semantic"
    assert (await proxy.ask(PARAPHRASE, headers={"x-truehit-threshold": "1"})).cache == "miss"


@pytest.mark.parametrize(("model", "method"), [(0, "embed"), (1, "judge")])
async def test_a_model_that_hangs_costs_a_deadline_and_stalls_no_other_request(
    start, models, monkeypatch, model, method
):
    proxy = await start()
    await proxy.outcomes(Q, REWORDING)
    proxy.engine.settings.semantic_deadline = 1
    entered, release = threading.Event(), threading.Event()
    monkeypatch.setattr(models[model], method, lambda _: entered.set() or release.wait())
    try:
        stuck = asyncio.create_task(proxy.ask(PARAPHRASE))
        await until(entered.is_set)
        assert (await proxy.ask(Q)).cache == "exact"
        reply = await stuck
    finally:
        release.set()
    assert (reply.status, reply.cache, reply.reason) == (200, "miss", "deadline")
