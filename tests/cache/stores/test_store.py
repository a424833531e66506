import asyncio
from time import time

import pytest

from tests.support.entries import make_entry, put_entries
from truehit.cache.records import Block, Purge, Replacement
from truehit.cache.stores.store import announce

pytestmark = pytest.mark.every_store


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr("truehit.cache.stores.store._ROWS_AT_ONCE", 7)


async def stored_keys(store):
    return [key for (key,) in await store.database.scan("SELECT key FROM entries ORDER BY created")]


async def test_workers_that_trim_together_evict_the_oldest_once(open_store):
    stores = [await open_store() for _ in range(3)]
    entries = [make_entry(created=time() - 100 + age) for age in range(100)]
    await put_entries(stores[0], entries)
    await asyncio.gather(*(each.trim(lifetime=999, retention=999, max_size=50 * entries[0].size) for each in stores))
    assert await stored_keys(stores[0]) == [entry.key for entry in entries[-45:]]


async def test_a_long_purge_removes_all_that_it_names_and_nothing_else(store):
    entries = [make_entry(namespace="ab"[number % 2], created=number // 20) for number in range(60)]
    await put_entries(store, entries)
    assert await store.purge(Purge(time(), namespace="a")) == 30
    assert set(await stored_keys(store)) == {entry.key for entry in entries[1::2]}


@pytest.mark.parametrize("order", [1, -1])
async def test_the_later_of_two_entries_stays_whichever_is_written_first(store, order):
    earlier, later = make_entry(key=b"k", id="earlier", created=1), make_entry(key=b"k", id="later", created=2)
    for entry in [*[earlier, later][::order], later]:
        await put_entries(store, [entry])
    assert await store.entry(b"k") == later
    assert [notice for _, notice in await store.notices(0)] == [Replacement(b"k", "earlier")]


async def test_any_namespace_can_be_stored_and_purged(store):
    namespace = "a\0 ?%s' 🚀"
    await put_entries(store, [make_entry(namespace=namespace), make_entry(namespace="a")])
    assert await store.purge(Purge(time(), namespace)) == 1


async def test_a_reader_misses_no_notice_of_writers_that_overlap(open_store):
    reader, *writers = [await open_store() for _ in range(3)]

    async def write(writer, busy_for):
        def work(transaction):
            announce(transaction, Block(b"pair"))
            for _ in range(busy_for):
                transaction.execute("SELECT 1")

        for _ in range(10):
            await writer.database.transact(work)

    writing, heard = asyncio.gather(write(writers[0], 30), write(writers[1], 0)), [0]
    while not writing.done():
        heard += [seq for seq, _ in await reader.notices(heard[-1])]
        await asyncio.sleep(0.001)
    await writing
    assert len(heard[1:] + await reader.notices(heard[-1])) == 20


async def test_a_failed_transaction_leaves_nothing_and_the_next_one_works(store):
    with pytest.raises(ZeroDivisionError):
        await store.database.transact(lambda transaction: announce(transaction, Block(b"lost")) or 1 / 0)
    await store.database.transact(lambda transaction: announce(transaction, Block(b"kept")))
    assert [notice for _, notice in await store.notices(0)] == [Block(b"kept")]
