"""Memory in front of the store: reads come from an LRU, and writes follow in batches."""

import asyncio
from collections import deque
from time import monotonic, time
from typing import TYPE_CHECKING, TypeVar

from cachetools import LRUCache

from truehit.cache.records import Batch, Block, Decision, Embedding, Entry, Notice, Purge, Replacement
from truehit.cache.settings import CacheSettings
from truehit.cache.stores import Store
from truehit.cache.stores.store import NOTICE_LIFETIME_SECONDS

if TYPE_CHECKING:
    import numpy as np

Record = TypeVar("Record", Entry, Decision)

MAX_UNSAVED_BYTES = 64 * 2**20
_TRIM_EVERY_SECONDS = 30


class Shelf:
    def __init__(self, store: Store, settings: CacheSettings) -> None:
        self.store = store
        self.secret = b""
        self.blocks: set[bytes] = set()
        self._settings = settings
        self._lifetime = settings.lifetime
        memory = min(settings.memory_size, settings.max_size)
        self._entries: LRUCache[bytes, Entry] = LRUCache(memory, lambda entry: entry.size)
        self._approvals: LRUCache[bytes, Decision] = LRUCache(memory / 4, lambda decision: decision.size)
        self._unsaved, self._being_saved = Batch(), Batch()
        self._saving = asyncio.Lock()
        self._last_notice = 0
        self._last_heard = self._next_trim = float("-inf")
        self._room = 0
        self._recent_purges: deque[Purge] = deque(maxlen=100)

    async def catch_up(self) -> None:
        """Apply what other workers have changed."""
        if time() - self._last_heard > NOTICE_LIFETIME_SECONDS / 2:
            await self._start_afresh()
        for seq, notice in await self.store.notices(self._last_notice):
            if seq > self._last_notice:
                self._apply(notice)
                self._last_notice = seq
        self._last_heard = time()

    async def _start_afresh(self) -> None:
        await self.store.database.open()
        self._entries.clear()
        self._approvals.clear()
        self._unsaved = Batch()
        self._last_notice = await self.store.last_notice()
        self.blocks = await self.store.blocks()
        self.secret = await self.store.secret()

    def _apply(self, notice: Notice) -> None:
        match notice:
            case Block(pair, blocked):
                (self.blocks.add if blocked else self.blocks.discard)(pair)
            case Replacement(key, old_id):
                self._approvals.pop(key, None)
                if (entry := self._entries.get(key)) and entry.id == old_id:
                    del self._entries[key]
            case Purge():
                self._recent_purges.append(notice)
                for records in (self._entries, self._approvals):
                    for name in [name for name, record in records.items() if notice.covers(record)]:
                        del records[name]
                # A batch that is being written is left alone: the store checks it against the purge.
                self._unsaved, self._being_saved = self._unsaved.without(notice), Batch()

    def entry_in_memory(self, key: bytes) -> Entry | None:
        return self._alive(self._entries.get(key))

    def approval_in_memory(self, key: bytes) -> Decision | None:
        return self._approvals.get(key)

    async def entry(self, key: bytes) -> Entry | None:
        entry = self._entries.get(key) or self._unsaved.entries.get(key) or self._being_saved.entries.get(key)
        if not self._alive(entry):
            heard = self._last_notice
            entry = await self.store.entry(key)
            # A purge or a newer entry that came during the read must win over what was read.
            if entry and heard == self._last_notice and not self.entry_in_memory(key):
                _remember(self._entries, entry)
        return self._alive(entry)

    async def approval(self, key: bytes) -> Decision | None:
        decision = self._approvals.get(key)
        if not decision and (decision := await self.store.approval(key)):
            _remember(self._approvals, decision)
        return decision

    def still_holds(self, entry: Entry) -> bool:
        """Whether an entry read a moment ago has escaped every purge heard of since."""
        return not any(purge.covers(entry) for purge in self._recent_purges)

    def _alive(self, entry: Entry | None) -> Entry | None:
        return entry if entry and time() - entry.created < self._lifetime else None

    def add_entry(self, entry: Entry) -> None:
        self._entries.pop(entry.key, None)
        self._approvals.pop(entry.key, None)
        _remember(self._entries, entry)
        if self._has_room(entry.size):
            self._unsaved.entries[entry.key] = entry

    def add_decision(self, decision: Decision, entry: Entry) -> None:
        if not self.still_holds(entry):
            return
        if decision.kind == "served":
            _remember(self._approvals, decision)
        if self._has_room(decision.size):
            self._unsaved.decisions[decision.id] = decision
            self._unsaved.quoted_from[decision.id] = entry.created

    def add_embedding(self, embedding: Embedding) -> None:
        if self._has_room(len(embedding.vector or b"")):
            self._unsaved.embeddings.setdefault(embedding.space, []).append(embedding)

    def _has_room(self, size: int) -> bool:
        if self._unsaved.size + size > MAX_UNSAVED_BYTES:
            return False
        self._unsaved.size += size
        return True

    async def has_vectors(self, space: bytes) -> bool:
        return bool(self._unsaved_vectors(space)) or await self.store.has_vectors(space)

    async def nearest(self, space: bytes, vector: "np.ndarray", count: int) -> list[tuple[bytes, float]]:
        import numpy as np

        cosines = {key: float(np.frombuffer(other, "<f2") @ vector) for key, other in self._unsaved_vectors(space)}
        cosines.update(await self.store.nearest(space, vector, count))
        return sorted(cosines.items(), key=lambda candidate: -candidate[1])[:count]

    def _unsaved_vectors(self, space: bytes) -> list[tuple[bytes, bytes]]:
        # While the disk is full they pile up, and only the latest are worth a request's time.
        waiting = (
            each for batch in (self._being_saved, self._unsaved) for each in batch.embeddings.get(space, [])[-256:]
        )
        return [(embedding.entry_key, embedding.vector) for embedding in waiting if embedding.vector]

    async def save(self) -> None:
        async with self._saving:
            if not self._unsaved:
                return
            batch = self._being_saved = self._unsaved
            self._unsaved = Batch()
            try:
                await self.store.write(batch, self._last_notice)
                self._room -= batch.size
            except Exception:
                # A purge that came meanwhile has put another batch here, and this one must not come back.
                if self._being_saved is batch and batch.size + self._unsaved.size <= MAX_UNSAVED_BYTES:
                    batch.extend(self._unsaved)
                    self._unsaved = batch
                raise
            finally:
                self._being_saved = Batch()

    async def save_if_crowded(self) -> None:
        if self._unsaved.size > MAX_UNSAVED_BYTES / 2:
            await self.save()

    async def trim_if_due(self) -> None:
        settings = self._settings
        if self._room < 0 or monotonic() >= self._next_trim:
            before = self._room
            room = await self.store.trim(
                lifetime=self._lifetime, retention=settings.retention, max_size=settings.max_size
            )
            self._room += room - before  # What was written during the trim still counts.
            self._next_trim = monotonic() + min(_TRIM_EVERY_SECONDS, self._lifetime)


def _remember(memory: LRUCache[bytes, Record], record: Record) -> None:
    if record.size <= memory.maxsize:
        memory[record.key] = record
