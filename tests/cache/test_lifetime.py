"""Entries across restarts, workers, limits and purges."""

from time import time
from unittest.mock import AsyncMock

import pytest

from tests.support.proxy import PARAPHRASE, REWORDING, Q, until
from truehit.cache.records import Batch, Purge

pytestmark = pytest.mark.every_store


async def test_entries_vectors_and_verdicts_survive_a_restart(start):
    first = await start()
    await first.outcomes(Q, PARAPHRASE)
    await first.stop()
    second = await start()
    replies = [await second.ask(question) for question in (Q, PARAPHRASE, REWORDING)]
    assert [reply.reason for reply in replies] == ["identical", "remembered", "plain-rewording"]


async def test_a_remembered_verdict_meets_the_current_threshold(start):
    first = await start()
    await first.outcomes(Q, PARAPHRASE)
    await first.stop()
    assert await (await start(threshold=1)).outcomes(PARAPHRASE) == ["miss"]


async def test_a_semantic_hit_never_becomes_a_candidate(proxy):
    await proxy.outcomes(Q, PARAPHRASE, REWORDING)
    assert (await proxy.report()).entries == 1


async def test_an_entry_and_its_refresh_reach_another_worker(start):
    one, other = await start(), await start()
    await one.ask(Q)
    await until(one.indexed)
    assert await other.outcomes(Q, PARAPHRASE) == ["exact", "semantic"]
    await one.ask(Q, headers={"cache-control": "no-cache"})
    await until(one.indexed)
    await other.engine.shelf.catch_up()
    assert [b"Answer 2" in (await other.ask(question)).body for question in (Q, PARAPHRASE)] == [True, True]


async def test_a_refreshed_paraphrase_replaces_the_answer_that_another_worker_remembers(start):
    one, other = await start(), await start()
    await one.outcomes(Q, PARAPHRASE)
    await one.engine.flush()
    await other.ask(PARAPHRASE, headers={"cache-control": "no-cache"})
    await other.engine.flush()
    await one.engine.shelf.catch_up()
    assert b"Answer 2" in (await one.ask(PARAPHRASE)).body


async def test_the_store_stays_within_its_size_and_keeps_the_newest(start, provider):
    proxy = await start(max_size="200KB", semantic=False)
    provider.script.extend([{"text": "x" * 20_000}] * 30)
    await proxy.outcomes(*(f"Question {number}" for number in range(30)))

    async def trimmed():
        return (await proxy.report()).stored_bytes <= 200 * 1024

    await until(trimmed)
    assert await proxy.outcomes("Question 29", "Question 0") == ["exact", "miss"]


async def test_expired_text_leaves_the_store(start, clock):
    proxy = await start(retention="1h")
    await proxy.outcomes(Q, PARAPHRASE)
    await proxy.engine.flush()
    clock.advance(3601)
    await proxy.engine.store.trim(lifetime=proxy.engine.settings.lifetime, retention=3600, max_size=1e9)
    for table in ("entries", "vectors", "decisions"):
        assert await proxy.engine.store.database.scan(f"SELECT COUNT(*) FROM {table}") == [(0,)]


@pytest.mark.parametrize("by", ["namespace", "model", "older_than", "id", "semantic id"])
async def test_a_purge_removes_what_it_names_from_every_worker(start, clock, by):
    one, other = await start(), await start()
    doomed = {"model": "old", "headers": {"x-truehit-namespace": "docs"}}
    _, exact, semantic = [await one.ask(question, **doomed) for question in (Q, Q, PARAPHRASE)]
    clock.advance(100)
    await one.ask(Q)
    await one.engine.flush()
    ids = {"id": exact.headers["x-truehit-id"], "semantic id": semantic.headers["x-truehit-id"]}
    filters = {"namespace": "docs", "model": "old", "older_than": 50}
    purge = Purge.now(*(value if name == by else None for name, value in filters.items()), ids.get(by))
    assert await other.engine.purge(purge) == 1
    await one.engine.shelf.catch_up()
    assert await one.engine.store.database.scan("SELECT COUNT(*) FROM decisions") == [(0,)]
    assert await one.outcomes(PARAPHRASE, **doomed) + await one.outcomes(Q) == ["miss", "exact"]


@pytest.mark.parametrize("has_heard", [True, False])
async def test_an_unwritten_verdict_goes_with_the_older_entry_that_it_quotes(start, clock, monkeypatch, has_heard):
    one, other = await start(), await start()
    await one.ask(Q)
    await until(one.indexed)
    await one.engine.flush()
    clock.advance(100)
    with monkeypatch.context() as held:
        held.setattr(one.engine.shelf, "save", AsyncMock())
        assert await one.outcomes(PARAPHRASE) == ["semantic"]
        assert await other.engine.purge(Purge.now(None, None, 50, None)) == 1
        if has_heard:
            await one.engine.shelf.catch_up()
    await one.engine.shelf.save()
    assert await one.engine.store.database.scan("SELECT COUNT(*) FROM decisions") == [(0,)]


async def test_a_write_that_was_on_its_way_does_not_undo_a_purge(proxy):
    await proxy.ask(Q)
    await proxy.engine.flush()
    store = proxy.engine.store
    ((key,),) = await store.database.scan("SELECT key FROM entries")
    entry, heard = await store.entry(key), await store.last_notice()
    await proxy.engine.purge(Purge(time()))
    await store.write(Batch(entries={key: entry}), heard)
    assert await store.entry(key) is None


async def test_any_text_can_be_stored(start):
    first = await start()
    odd = Q + " \x00 ☀"
    await first.ask(odd, model="a\x00b", headers={"x-truehit-namespace": "o'; DROP TABLE entries; --"})
    await first.stop()
    again = await (await start()).ask(
        odd, model="a\x00b", headers={"x-truehit-namespace": "o'; DROP TABLE entries; --"}
    )
    assert again.cache == "exact"
