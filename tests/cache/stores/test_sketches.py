import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truehit.cache.stores.sketches import Sketches


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def sketched(vectors):
    packed = vectors.astype(np.float16)
    sketches = Sketches(packed[:1000], len(packed))
    sketches.add(np.arange(len(packed)), packed)
    return sketches


def topics(random):
    return random.normal(size=(50, 256))[random.integers(50, size=8000)] + random.normal(size=(8000, 256))


def leaning_one_way(random):
    """Some embedders give every pair of texts a high cosine, through a few huge dimensions."""
    return topics(random) + 20 * (np.arange(256) < 3)


def near_copies_among_others(random):
    """Half of the questions are one template."""
    vectors = topics(random)
    vectors[::2] = vectors[0] + 0.2 * random.normal(size=(4000, 256))
    return vectors


@pytest.mark.parametrize("shape", [topics, leaning_one_way, near_copies_among_others])
def test_the_nearest_vector_is_among_the_likeliest(shape):
    random = np.random.default_rng(0)
    vectors = unit(shape(random))
    sketches = sketched(vectors)
    queries = unit(vectors[-100:] + 0.6 * unit(random.normal(size=(100, 256))))
    assert sum((vectors @ query).argmax() in sketches.likeliest(query, 16) for query in queries) >= 98


def test_a_space_of_identical_vectors_can_be_searched():
    vectors = unit(np.ones((40_000, 4)))
    assert len(sketched(vectors).likeliest(vectors[0], 16)) == 16


@given(st.lists(st.integers(1, 70), min_size=1, max_size=5), st.data())
def test_exactly_the_rows_that_were_added_and_not_forgotten_are_offered(steps, data):
    vectors = unit(np.random.default_rng(0).normal(size=(sum(steps), 5))).astype(">f2")
    seqs = 3 * np.arange(1, len(vectors) + 1)
    sketches = Sketches(vectors, len(vectors))
    for rows in np.split(np.arange(len(vectors)), np.cumsum(steps)[:-1]):
        sketches.add(seqs[rows], vectors[rows])
    gone = data.draw(st.lists(st.sampled_from(seqs.tolist()), min_size=1))
    oldest = data.draw(st.integers(0, 3 * len(seqs) + 9))
    sketches.forget(gone)
    sketches.forget_before(oldest)
    assert sorted(sketches.likeliest(vectors[0], 500)) == [seq for seq in seqs if seq >= oldest and seq not in gone]
