"""The semantic tier when its models are late, broken, remote or overrun."""

import asyncio
import base64
import threading

import pytest
from aiohttp import web

from tests.support.proxy import NEAR_MISS, PARAPHRASE, REWORDING, Q, until
from truehit.cache.batching import Admission, Overloaded
from truehit.cache.models import load_from_settings
from truehit.errors import TruehitError
from truehit.proxy.server import listen, url_of


async def test_the_true_match_is_found_behind_a_nearer_miss(proxy):
    await proxy.outcomes("How can I disable dark mode?", NEAR_MISS, Q)
    reply = await proxy.ask(PARAPHRASE)
    assert (reply.cache, reply.json["choices"][0]["message"]["content"]) == ("semantic", "Answer 3")


async def test_exact_hits_work_while_the_models_load_and_their_entries_are_indexed_later(start, models):
    loaded = threading.Event()
    proxy = await start(model_loader=lambda *_: loaded.wait() and models, wait=False)
    assert (await proxy.send("/healthz", method="GET")).status == 200
    assert (await proxy.send("/readyz", method="GET")).status == 503
    assert [(await proxy.ask(Q)).reason for _ in range(2)] == ["models-not-ready", "identical"]
    loaded.set()
    await proxy.engine.models_tried.wait()
    await until(proxy.indexed)
    assert (await proxy.send("/readyz", method="GET")).status == 200
    assert await proxy.outcomes(PARAPHRASE) == ["semantic"]


async def test_the_log_says_why_the_models_cannot_be_had(start, caplog):
    def fail(*_):
        raise TruehitError("the hub refused the download")

    proxy = await start(model_loader=fail)
    assert await proxy.outcomes(Q, Q) == ["miss", "exact"]
    assert (await proxy.send("/readyz", method="GET")).json["status"] == "models-unavailable"
    assert "the hub refused the download" in caplog.text


async def test_a_broken_judge_is_a_miss_and_is_logged_once(proxy, models, monkeypatch, caplog):
    monkeypatch.setattr(models[1], "judge", lambda _: 1 / 0)
    await proxy.ask(Q)
    replies = [await proxy.ask(question) for question in (PARAPHRASE, "How do I switch on dark mode?")]
    assert [reply.reason for reply in replies] == ["semantic-error"] * 2
    assert caplog.text.count("ZeroDivisionError") == 1


async def test_lookups_beyond_the_queue_are_shed_as_misses_and_counted(proxy, models, monkeypatch):
    await proxy.outcomes(Q, REWORDING)
    release, embed = threading.Event(), models[0].embed
    monkeypatch.setattr(models[0], "embed", lambda texts: release.wait() and embed(texts))
    asking = [asyncio.create_task(proxy.ask(f"What is {number} squared?")) for number in range(50)]
    try:
        await until(lambda: sum(task.done() for task in asking) >= 18)
    finally:
        release.set()
    shed = [reply.reason for reply in await asyncio.gather(*asking)].count("overloaded")
    assert 18 <= shed < 50
    assert (await proxy.report()).reasons["miss"]["overloaded"] == shed


def test_a_queue_that_does_not_drain_is_kept_short():
    admission = Admission(burst=8, steady=4, patience=0)
    with admission, admission, admission, admission, pytest.raises(Overloaded), admission:
        pass
    assert admission.idle


CUT_SHORT = "Which planet has the most moons?"


@pytest.fixture
async def embeddings(models):
    """An OpenAI-style endpoint, whose vectors are the local ones reversed: of the same size, but another space."""

    async def handle(request):
        body = await request.json()
        assert (request.path, request.headers["authorization"]) == ("/v1/embeddings", "Bearer embed-key")
        vectors = [3 * vector[::-1] for vector in models[0].embed(body["input"])]
        if body["input"] == [CUT_SHORT]:
            vectors = [vectors[0][:100]]
        encoded = [
            base64.b64encode(each.tobytes()).decode() if body["model"] == "packed" else each.tolist()
            for each in vectors
        ]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(encoded)]
        return web.json_response({"data": data[::-1], "usage": {"prompt_tokens": 7 * len(data)}})

    runner, listener = web.ServerRunner(web.Server(handle)), listen("127.0.0.1", 0)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    yield {"embedder_url": url_of(listener) + "/v1", "embedder_key": "embed-key", "model_loader": load_from_settings}
    await runner.cleanup()


@pytest.mark.every_store
@pytest.mark.parametrize("model", ["floats", "packed"])
async def test_a_new_embedder_indexes_the_entries_afresh(start, embeddings, model):
    local = await start()
    await local.outcomes(Q, NEAR_MISS)
    await until(local.indexed)
    old_spaces = await local.engine.store.database.scan("SELECT space FROM vectors")
    await local.stop()
    remote = await start(**embeddings, embedder_model=model)
    await until(remote.indexed)
    new_spaces = await remote.engine.store.database.scan("SELECT space FROM vectors")
    assert (len(new_spaces), set(new_spaces) & set(old_spaces)) == (2, set())
    assert b"Answer 1" in (await remote.ask(PARAPHRASE)).body
    assert (await remote.report()).stages["embedding"].input_tokens == 21


async def test_a_vector_of_another_length_costs_no_other_entry_its_hits(start, embeddings):
    proxy = await start(**embeddings, embedder_model="floats")
    await proxy.ask(Q)
    await until(proxy.indexed)
    await proxy.ask(CUT_SHORT)
    await proxy.engine.flush()
    assert await proxy.outcomes(PARAPHRASE, CUT_SHORT) == ["semantic", "exact"]
