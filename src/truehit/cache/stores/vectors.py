"""Vector search. The table is the truth: memory only says which of its rows to read, and there is no index file."""

import asyncio
from itertools import islice

import numpy as np

from truehit.cache.batching import Overloaded
from truehit.cache.stores.database import Database
from truehit.cache.stores.sketches import Sketches

LARGEST_EXACT_SPACE = 128
"""A space of up to this many vectors is searched in the table, and takes no memory."""
_SPARE_CANDIDATES = 13
_VALUES_READ_IN_BULK, _VALUES_READ_IN_PASSING = 500_000, 100_000
_SECONDS_BEHIND_ANOTHER_SEARCH = 0.1
_OLDEST = "SELECT MIN(seq) FROM vectors WHERE space = ?"


class VectorSearch:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: dict[bytes, Sketches] = {}
        self._loading: dict[bytes, asyncio.Task[None]] = {}
        self._awaited: set[bytes] = set()

    async def nearest(self, space: bytes, vector: np.ndarray, count: int) -> list[tuple[bytes, float]]:
        while not (sketches := await self._up_to_date(space, len(vector))):
            select = f"SELECT seq FROM vectors WHERE space = ? ORDER BY seq LIMIT {LARGEST_EXACT_SPACE + 1}"
            seqs = [seq for (seq,) in await self._database.lookup(select, space)]
            if len(seqs) <= LARGEST_EXACT_SPACE:
                self._held.pop(space, None)
                return _best(await self._database.cosines(space, seqs, vector), count) if seqs else []
            await self._wait_for_load(space, len(vector))
        wanted = count + _SPARE_CANDIDATES
        while seqs := sketches.likeliest(vector, wanted):
            found = await self._database.cosines(space, seqs, vector)
            gone = set(seqs).difference(seq for seq, _, _ in found)
            if gone:
                sketches.forget(list(gone))
            if not gone or len(found) >= count + _SPARE_CANDIDATES // 2:
                return _best(found, count)
            wanted = min(2 * wanted, count + LARGEST_EXACT_SPACE)
            await asyncio.sleep(0)
        return []

    async def _up_to_date(self, space: bytes, dimensions: int) -> Sketches | None:
        """What memory holds of a space, with what any worker has written or evicted since. None if that won't fit."""
        while sketches := self._held.get(space):
            ((oldest, newest),) = await self._database.lookup(
                f"SELECT ({_OLDEST}), (SELECT MAX(seq) FROM vectors WHERE space = ?)", space, space
            )
            if oldest is None:
                return None
            sketches.forget_before(oldest)
            if not await self._catch_up(space, sketches, newest, dimensions):
                if self._held.get(space) is sketches:
                    return None
                continue
            # Loading afresh makes room, drops the deleted, and moves the centre to where the vectors now are.
            if sketches.count > 0.8 * sketches.capacity or sketches.living < 0.4 * sketches.count:
                self._start_loading(space, dimensions)
            return sketches
        return None

    async def _catch_up(self, space: bytes, sketches: Sketches, newest: int, dimensions: int) -> bool:
        while (last := sketches.last_seq) < newest:
            step = min(_VALUES_READ_IN_PASSING // dimensions + 1, sketches.capacity - sketches.count)
            if not step:
                return False
            if not (read := await self._database.read_vectors(space, last, step, bulk=False)):
                break
            if sketches.last_seq == last:  # Or another search has added them meanwhile.
                sketches.add(*read)
            if sketches.last_seq < newest:
                await asyncio.sleep(0)
        return True

    async def _wait_for_load(self, space: bytes, dimensions: int) -> None:
        """One search waits to the end. More would fill the semantic tier's queue, and shut out other partitions."""
        loading = self._start_loading(space, dimensions)
        if space in self._awaited:
            if not (await asyncio.wait([loading], timeout=_SECONDS_BEHIND_ANOTHER_SEARCH))[0]:
                raise Overloaded
        else:
            self._awaited.add(space)
            try:
                await asyncio.wait([loading])
            finally:
                self._awaited.remove(space)
        loading.result()

    def _start_loading(self, space: bytes, dimensions: int) -> asyncio.Task[None]:
        def finish(task: asyncio.Task[None]) -> None:
            del self._loading[space]
            if not task.cancelled():
                task.exception()  # A search that needs the space raises it, or starts another load.

        if space not in self._loading:
            self._loading[space] = asyncio.create_task(self._load(space, dimensions))
            self._loading[space].add_done_callback(finish)
        return self._loading[space]

    async def _load(self, space: bytes, dimensions: int) -> None:
        await self._drop_emptied_spaces()
        ((count,),) = await self._database.scan("SELECT COUNT(*) FROM vectors WHERE space = ?", space)
        step = _VALUES_READ_IN_BULK // dimensions + 1
        if count <= LARGEST_EXACT_SPACE or not (read := await self._database.read_vectors(space, 0, step, bulk=True)):
            self._held.pop(space, None)
            return
        sketches = await asyncio.to_thread(Sketches, read[1], 2 * max(count, len(read[0])))
        while read:
            room = sketches.capacity - sketches.count - len(read[0])
            following = self._database.read_vectors(space, int(read[0][-1]), min(step, room), bulk=True)
            read, _ = await asyncio.gather(following, asyncio.to_thread(sketches.add, *read))
        self._held[space] = sketches

    async def _drop_emptied_spaces(self) -> None:
        """Each load looks at two held spaces in turn, so those that nobody searches any more cannot pile up."""
        for space in list(islice(self._held, 2)):
            ((oldest,),) = await self._database.lookup(_OLDEST, space)
            if (sketches := self._held.pop(space, None)) and oldest is not None and oldest <= sketches.last_seq:
                self._held[space] = sketches


def _best(found: list[tuple[int, bytes, float]], count: int) -> list[tuple[bytes, float]]:
    return [(key, cosine) for _, key, cosine in sorted(found, key=lambda row: -row[2])[:count]]
