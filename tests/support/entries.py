"""Made-up entries, written straight to a store."""

import os
from time import time

from truehit.cache.records import Batch, Embedding, Entry
from truehit.usage import Usage


def make_entry(**fields):
    key = fields.pop("key", os.urandom(16))
    usual = {"id": key.hex(), "partition": b"p", "tenant": b"t", "namespace": "", "model": "m", "protocol": "chat"}
    return Entry(key=key, **usual | {"created": time(), "usage": Usage(), "question": "Why?", "reply": b"{}"} | fields)


async def put_entries(store, entries, embeddings=()):
    batch = Batch(entries={entry.key: entry for entry in entries}, embeddings={b"": list(embeddings)})
    await store.write(batch, await store.last_notice())


async def put_vectors(store, space, vectors, **fields):
    """Store an entry for each vector, and return their keys."""
    entries = [make_entry(**fields) for _ in vectors]
    packed = (vector.astype("<f2").tobytes() for vector in vectors)
    await put_entries(store, entries, (Embedding(entry.key, "e", space, next(packed)) for entry in entries))
    return [entry.key for entry in entries]
