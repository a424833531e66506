"""The reads and writes that serving needs, once for every database."""

from collections.abc import Iterable
from itertools import chain
from time import time
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import astuple, replace

from truehit.cache.records import Account, Batch, Decision, Embedding, Entry, Notice, Page, Purge, Replacement, Tally
from truehit.cache.stores.columns import (
    DECISION_COLUMNS,
    ENTRY_COLUMNS,
    decision_row,
    entry_row,
    placeholders,
    read_decision,
    read_entry,
)
from truehit.cache.stores.database import Database, Transaction
from truehit.cache.stores.folding import adding_to, fold_ledger

if TYPE_CHECKING:
    import numpy as np

    from truehit.cache.stores.vectors import VectorSearch

NOTICE_LIFETIME_SECONDS = 3600
# Long deletes go in steps, so that other writes get their turn.
_DELETE_STEP = 2_000
_DECISIONS_SHARE_OF_SIZE = 0.1
_read_notice = msgspec.json.Decoder(Notice).decode

_INSERT_ENTRY = (
    f"INSERT INTO entries ({ENTRY_COLUMNS}, size, embedder) "
    f"VALUES ({placeholders(len(Entry.__struct_fields__) + 1)}, '')"
)
_UPSERT_DECISION = (
    f"INSERT INTO decisions ({DECISION_COLUMNS}, size) VALUES ({placeholders(len(Decision.__struct_fields__) + 1)}) "
    "ON CONFLICT (id) DO UPDATE SET probability = excluded.probability, reason = excluded.reason, "
    "judge = excluded.judge, size = excluded.size, "
    "fresh_answer = COALESCE(decisions.fresh_answer, excluded.fresh_answer)"
)
_ADD_TALLY = (
    f"INSERT INTO ledger VALUES ({placeholders(len(Account.__struct_fields__) + len(Tally.__struct_fields__))}) "
    + adding_to("ledger")
)
_ADD_LATENCY = f"INSERT INTO latency VALUES (?, ?, ?, ?) {adding_to('latency')}"
# Were a judged sample to go with its entry, purging a bad answer would lower the reported wrong-serve rate.
_JUDGED_SAMPLE = "label IS NOT NULL AND kind IN ('sample', 'probe')"
_ERASE_TEXT = "UPDATE decisions SET q_new = ?, q_cached = ?, cached_answer = ?, fresh_answer = ?, size = 0"


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._search: VectorSearch | None = None

    async def __aenter__(self) -> "Store":
        await self.database.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.database.close()

    async def secret(self) -> bytes:
        return (await self.database.lookup("SELECT value FROM secret"))[0][0]

    async def entry(self, key: bytes) -> Entry | None:
        rows = await self.database.lookup(f"SELECT {ENTRY_COLUMNS} FROM entries WHERE key = ?", key)
        return read_entry(rows[0]) if rows else None

    async def approval(self, key: bytes) -> Decision | None:
        """The latest semantic hit served for a request."""
        rows = await self.database.lookup(
            f"SELECT {DECISION_COLUMNS} FROM decisions WHERE key = ? AND kind || '' = 'served' "
            "ORDER BY created DESC LIMIT 1",  # The `||` keeps the planner on the index of keys.
            key,
        )
        return read_decision(rows[0]) if rows else None

    async def has_vectors(self, space: bytes) -> bool:
        return bool(await self.database.lookup("SELECT 1 FROM vectors WHERE space = ? LIMIT 1", space))

    async def nearest(self, space: bytes, vector: "np.ndarray", count: int) -> list[tuple[bytes, float]]:
        """The keys and cosines of the nearest stored entries in one space, nearest first."""
        from truehit.cache.stores.vectors import VectorSearch  # Commands that only read the ledger need no NumPy.

        self._search = self._search or VectorSearch(self.database)
        return await self._search.nearest(space, vector, count)

    async def unembedded(self, embedder: str, count: int) -> list[tuple[bytes, bytes, str]]:
        """The key, partition and question of entries that this embedder has not seen."""
        select = "SELECT key, partition, question FROM entries WHERE question IS NOT NULL AND embedder"
        rows = await self.database.scan(f"{select} < ? UNION ALL {select} > ? LIMIT ?", embedder, embedder, count)
        return [(key, partition, question.decode()) for key, partition, question in rows]

    async def blocks(self) -> set[bytes]:
        return {pair for (pair,) in await self.database.scan("SELECT pair FROM blocks")}

    async def last_notice(self) -> int:
        return (await self.database.lookup("SELECT COALESCE(MAX(seq), 0) FROM notices"))[0][0]

    async def notices(self, after: int) -> list[tuple[int, Notice]]:
        rows = await self.database.lookup("SELECT seq, body FROM notices WHERE seq > ? ORDER BY seq", after)
        return [(seq, _read_notice(body)) for seq, body in rows]

    async def write(self, batch: Batch, last_notice_seen: int) -> None:
        def work(transaction: Transaction) -> None:
            # A purge that the writer has not heard of yet must not be undone by its late writes.
            unseen = transaction.execute("SELECT body FROM notices WHERE seq > ?", (last_notice_seen,)).fetchall()
            purges = [notice for (body,) in unseen if isinstance(notice := _read_notice(body), Purge)]
            for entry in batch.entries.values():
                if not any(purge.covers(entry) for purge in purges):
                    _put_entry(transaction, entry)
            self._put_embeddings(transaction, chain.from_iterable(batch.embeddings.values()))
            decisions = [each for each in batch.decisions.values() if not any(purge.covers(each) for purge in purges)]
            transaction.executemany(_UPSERT_DECISION, [(*decision_row(each), each.size) for each in decisions])

        await self.database.transact(work)

    def _put_embeddings(self, transaction: Transaction, embeddings: Iterable[Embedding]) -> None:
        fresh = []
        for embedding in embeddings:
            parameters = (embedding.embedder, embedding.entry_key, embedding.embedder)
            if transaction.execute(
                "UPDATE entries SET embedder = ? WHERE key = ? AND embedder <> ?", parameters
            ).rowcount:
                transaction.execute("DELETE FROM vectors WHERE entry_key = ?", (embedding.entry_key,))
                if embedding.vector:
                    fresh.append(embedding)
        self.database.add_vectors(transaction, fresh)

    async def add_fresh_answer(self, decision_id: str, answer: str) -> None:
        text = answer.encode()
        update = "UPDATE decisions SET fresh_answer = ?, size = size + ? WHERE id = ? AND fresh_answer IS NULL"
        await self.database.transact(lambda transaction: transaction.execute(update, (text, len(text), decision_id)))

    async def add_to_ledger(self, page: Page) -> None:
        def work(transaction: Transaction) -> None:
            transaction.executemany(_ADD_TALLY, [astuple(name) + astuple(sums) for name, sums in page.tallies.items()])
            transaction.executemany(_ADD_LATENCY, [(*labels, count) for labels, count in page.latency.items()])

        await self.database.transact(work)

    async def purge(self, purge: Purge) -> int:
        """Remove entries, and the decisions that quote them. Returns the number of entries."""
        for (entry_id,) in await self.database.lookup("SELECT entry_id FROM decisions WHERE id = ?", purge.id or ""):
            purge = replace(purge, id=entry_id)  # A semantic hit's id stands for the entry that it served.
        given = {name: value for name in ("namespace", "model", "id") if (value := getattr(purge, name)) is not None}
        condition = " AND ".join(["created <= ?", *(f"{name} = ?" for name in given)])
        parameters = (purge.before, *given.values())
        removed = await self._delete("entries", condition, parameters)

        def finish(transaction: Transaction) -> int:
            announce(transaction, purge)
            quoting = condition.replace(" id =", " entry_id =")
            transaction.execute(f"DELETE FROM decisions WHERE {quoting} AND NOT ({_JUDGED_SAMPLE})", parameters)
            transaction.execute(f"{_ERASE_TEXT} WHERE {quoting} AND {_JUDGED_SAMPLE}", (*[b""] * 4, *parameters))
            return transaction.execute(f"DELETE FROM entries WHERE {condition}", parameters).rowcount

        return removed + await self.database.transact(finish)

    async def trim(self, *, lifetime: float, retention: float, max_size: float) -> int:
        """Remove what is too old, then the oldest of what does not fit. Returns the bytes that are left free."""
        now = time()
        await self._delete("entries", "created < ?", (now - lifetime,))
        await self._delete("decisions", "created < ?", (now - retention,))
        await self._delete("notices", "created < ?", (now - NOTICE_LIFETIME_SECONDS,))
        await fold_ledger(self.database, now)
        # Labels took someone's work, so only the retention limit removes them. Samples have a share of their own.
        used = 0.0
        for kinds in ("'served', 'refused'", "'sample', 'probe'"):
            disposable = f"label IS NULL AND kind IN ({kinds})"
            used += await self._shrink("decisions", disposable, max_size * _DECISIONS_SHARE_OF_SIZE)
        used += await self._shrink("entries", "1 = 1", max_size - used)
        return int(max_size - used)

    async def _shrink(self, table: str, disposable: str, max_size: float) -> float:
        ((total,),) = await self.database.scan(f"SELECT COALESCE(SUM(size), 0) FROM {table} WHERE {disposable}")
        size = float(total)
        # Going a little under the limit leaves room, so that a full store is not trimmed after every write.
        goal = max_size if size <= max_size else 0.9 * max_size
        while size > goal:
            oldest = await self.database.scan(
                f"SELECT created, size FROM {table} WHERE {disposable} ORDER BY created LIMIT ?", _DELETE_STEP
            )
            if not oldest:
                return 0
            for created, row_size in oldest:  # noqa: B007
                size -= row_size
                if size <= goal:
                    break
            await self._delete(table, f"created <= ? AND {disposable}", (created,))
        return size

    async def _delete(self, table: str, condition: str, parameters: tuple[Any, ...]) -> int:
        key = {"entries": "key", "decisions": "id", "notices": "seq"}[table]
        select = f"SELECT {key} FROM {table} WHERE {condition}"
        delete = f"DELETE FROM {table} WHERE {key} IN ({select} LIMIT {_DELETE_STEP})"
        removed = 0
        while await self.database.scan(f"{select} LIMIT 1", *parameters):
            step = await self.database.transact(lambda transaction: transaction.execute(delete, parameters).rowcount)
            removed += step
            if step < _DELETE_STEP:
                break
        return removed


def announce(transaction: Transaction, notice: Notice) -> None:
    transaction.execute("INSERT INTO notices (created, body) VALUES (?, ?)", (time(), msgspec.json.encode(notice)))


def _put_entry(transaction: Transaction, entry: Entry) -> None:
    for old_id, old_created in transaction.execute(
        "SELECT id, created FROM entries WHERE key = ?", (entry.key,)
    ).fetchall():
        if old_id == entry.id:
            return
        announce(transaction, Replacement(entry.key, entry.id if old_created > entry.created else old_id))
        if old_created > entry.created:
            return
        transaction.execute("DELETE FROM entries WHERE key = ?", (entry.key,))
    transaction.execute(_INSERT_ENTRY, (*entry_row(entry), entry.size))
