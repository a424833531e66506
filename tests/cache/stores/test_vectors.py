import asyncio

import numpy as np
import pytest

from tests.support.entries import put_vectors
from tests.support.proxy import until
from truehit.cache.batching import Overloaded
from truehit.cache.records import Purge
from truehit.cache.stores.vectors import LARGEST_EXACT_SPACE

pytestmark = pytest.mark.every_store

BIG, SMALL = b"big", b"small"
SIZES = [LARGEST_EXACT_SPACE // 2, 3 * LARGEST_EXACT_SPACE]


def unit_vectors(count, dimensions=32, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(count, dimensions)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


async def nearest_keys(store, space, vector, count=1):
    return [key for key, _ in await store.nearest(space, vector, count)]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dimensions", [7, 384, 4096])
async def test_keys_and_cosines_are_those_of_exact_search(store, size, dimensions):
    vectors = unit_vectors(size, dimensions)
    keys = await put_vectors(store, BIG, vectors)
    query = (vectors[5] + 0.8 * vectors[9] + 0.6 * vectors[-1]) / 2**0.5
    exact = np.argsort(-vectors @ query)[:3]
    found = await store.nearest(BIG, query, 3)
    assert [key for key, _ in found] == [keys[row] for row in exact]
    assert [cosine for _, cosine in found] == pytest.approx(vectors[exact] @ query, abs=1e-3)


async def test_a_search_stays_inside_its_space(store):
    vectors = unit_vectors(300)
    big, small = await put_vectors(store, BIG, vectors), await put_vectors(store, SMALL, -vectors[:2])
    assert set(await nearest_keys(store, SMALL, vectors[0], 3)) == set(small)
    assert set(await nearest_keys(store, BIG, -vectors[0], 3)) < set(big)
    assert await store.nearest(b"empty", vectors[0], 3) == []


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("added", [1, 900])
async def test_another_workers_entries_and_purges_count_at_once(open_store, size, added):
    one, other = await open_store(), await open_store()
    vectors = unit_vectors(size + added)
    await put_vectors(one, BIG, vectors[:size])
    await one.nearest(BIG, vectors[0], 1)
    keys = await put_vectors(other, BIG, vectors[size:])
    assert await nearest_keys(one, BIG, vectors[-1]) == keys[-1:]
    await other.purge(Purge(1e12, id=keys[-1].hex()))
    found = await nearest_keys(one, BIG, vectors[-1], 3)
    assert len(found) == 3 and keys[-1] not in found
    await other.purge(Purge(1e12))
    assert await one.nearest(BIG, vectors[0], 3) == []


async def test_deleted_neighbours_hide_no_living_one(store):
    vectors = unit_vectors(300)
    keys = await put_vectors(store, BIG, vectors)
    await put_vectors(store, BIG, np.tile(vectors[0], (100, 1)), namespace="copies")
    await store.nearest(BIG, vectors[0], 1)
    await store.purge(Purge(1e12, namespace="copies"))
    assert await nearest_keys(store, BIG, vectors[0], 3) == [keys[row] for row in np.argsort(-vectors @ vectors[0])[:3]]


async def test_searches_side_by_side_add_each_new_vector_once(store):
    vectors = unit_vectors(330)
    await put_vectors(store, BIG, vectors[:300])
    await store.nearest(BIG, vectors[0], 1)
    keys = await put_vectors(store, BIG, vectors[300:])
    found = await asyncio.gather(*(nearest_keys(store, BIG, vector) for vector in vectors[300:]))
    assert found == [[key] for key in keys]
    assert store._search._held[BIG].count == 330


async def test_memory_stays_bounded_while_entries_and_spaces_come_and_go(store):
    for turn in range(8):
        vectors = unit_vectors(150, seed=turn)
        for space in (BIG, b"passing %d" % turn):
            keys = await put_vectors(store, space, vectors, created=turn)
            assert await nearest_keys(store, space, vectors[7]) == [keys[7]]
        await store.purge(Purge(turn - 1))
    await until(lambda: not store._search._loading)
    held = store._search._held
    assert held[BIG].capacity <= 600 and len(held) <= 4


async def test_a_slow_load_holds_up_one_search_and_no_other_space(store, monkeypatch):
    vectors = unit_vectors(300)
    big, small = await put_vectors(store, BIG, vectors), await put_vectors(store, SMALL, vectors)
    reading, release, read_vectors = asyncio.Event(), asyncio.Event(), store.database.read_vectors

    async def slow_for_the_big_space(space, *arguments, **options):
        if space == BIG:
            reading.set()
            await release.wait()
        return await read_vectors(space, *arguments, **options)

    monkeypatch.setattr(store.database, "read_vectors", slow_for_the_big_space)
    first = asyncio.create_task(nearest_keys(store, BIG, vectors[0]))
    await reading.wait()
    with pytest.raises(Overloaded):
        await store.nearest(BIG, vectors[0], 1)
    assert await nearest_keys(store, SMALL, vectors[0]) == small[:1]
    release.set()
    assert await first == big[:1]


async def test_a_failed_load_is_tried_again(store, monkeypatch):
    vectors = unit_vectors(300)
    keys = await put_vectors(store, BIG, vectors)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(store.database, "read_vectors", lambda *_, **__: 1 / 0)
        await store.nearest(BIG, vectors[0], 1)
    assert await nearest_keys(store, BIG, vectors[0]) == keys[:1]
