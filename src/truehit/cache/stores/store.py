"""The reads and writes that serving needs, once for every database."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from time import monotonic, time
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
from truehit.cache.stores.database import Database, Rows, T, Transaction
from truehit.cache.stores.folding import adding_to, fold_ledger

if TYPE_CHECKING:
    import numpy as np

    from truehit.cache.stores.vectors import VectorSearch

NOTICE_LIFETIME_SECONDS = 3600
# Long deletes go in steps, so that other writes get their turn.
_ROWS_AT_ONCE = 500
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
_QUOTES_AN_OLDER_ENTRY = "EXISTS (SELECT 1 FROM entries WHERE entries.id = decisions.entry_id AND created <= ?)"
_ERASE_TEXT = "UPDATE decisions SET q_new = ?, q_cached = ?, cached_answer = ?, fresh_answer = ?, size = 0"


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._search: VectorSearch | None = None

    async def __aenter__(self) -> "Store":
        try:
            await self.database.open()
        except BaseException:
            await self.database.close()
            raise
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
            left = reduce(Batch.without, purges, batch)
            for some in _in_steps(list(left.entries.values())):
                _put_entries(transaction, some)
            embeddings = {each.entry_key: each for each in chain.from_iterable(batch.embeddings.values())}
            for more in _in_steps(list(embeddings.values())):
                self._put_embeddings(transaction, more)
            rows = [(*decision_row(each), each.size) for each in left.decisions.values()]
            transaction.executemany(_UPSERT_DECISION, rows)

        await self.database.transact(work)

    def _put_embeddings(self, transaction: Transaction, embeddings: Sequence[Embedding]) -> None:
        embedders: dict[bytes, str] = dict(
            _read_by_key(transaction, "embedder", [each.entry_key for each in embeddings])
        )
        fresh = [each for each in embeddings if embedders.get(each.entry_key, each.embedder) != each.embedder]
        outdated = [(each.entry_key,) for each in fresh if embedders[each.entry_key]]
        transaction.executemany("DELETE FROM vectors WHERE entry_key = ?", outdated)
        transaction.executemany(
            "UPDATE entries SET embedder = ? WHERE key = ?", [(each.embedder, each.entry_key) for each in fresh]
        )
        self.database.add_vectors(transaction, [each for each in fresh if each.vector])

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
        filters = "".join(f" AND {name} = ?" for name in given)
        parameters = (purge.before, *given.values())
        quoting = filters.replace(" id =", " entry_id =")
        # The first notice stops late writes. The second drops what workers have read while the rows were going.
        await self.database.transact(lambda transaction: announce(transaction, purge))
        # A verdict may be younger than the entry that it quotes, and only the entry tells how old that is.
        await self._forget(f"created > ? AND {_QUOTES_AN_OLDER_ENTRY}{quoting}", (purge.before, *parameters))
        removed = await self._delete("entries", f"created <= ?{filters}", parameters)
        await self._forget(f"created <= ?{quoting}", parameters)
        await self.database.transact(lambda transaction: announce(transaction, purge))
        return removed

    async def _forget(self, decisions: str, parameters: tuple[Any, ...]) -> None:
        await self._delete("decisions", f"{decisions} AND NOT ({_JUDGED_SAMPLE})", parameters)
        erase = f"{_ERASE_TEXT} WHERE {decisions} AND {_JUDGED_SAMPLE}"
        await self.database.transact(lambda transaction: transaction.execute(erase, (*[b""] * 4, *parameters)))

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
            disposable = f"label IS NULL AND kind || '' IN ({kinds})"  # The `||` keeps the planner on age and key.
            used += await self._shrink("decisions", disposable, max_size * _DECISIONS_SHARE_OF_SIZE)
        used += await self._shrink("entries", "1 = 1", max_size - used)
        return int(max_size - used)

    async def _shrink(self, table: str, disposable: str, max_size: float) -> float:
        ((total,),) = await self.database.scan(f"SELECT COALESCE(SUM(size), 0) FROM {table} WHERE {disposable}")
        if total <= max_size:
            return float(total)
        # Going a little under the limit leaves room, so that a full store is not trimmed after every write.
        goal = 0.9 * max_size
        # Counted from the newest, so that workers that trim at the same time agree on where to stop.
        for (newest_to_go,) in await self.database.scan(
            "SELECT created FROM (SELECT created, SUM(size) OVER (ORDER BY created DESC) AS kept "
            f"FROM {table} WHERE {disposable}) AS newest_first WHERE kept > ? LIMIT 1",
            int(goal),
        ):
            await self._delete(table, f"created <= ? AND {disposable}", (newest_to_go,))
        return goal

    async def _delete(self, table: str, condition: str, parameters: tuple[Any, ...]) -> int:
        """Rows are found outside the write lock, which is then left free for as long as it was held."""
        key = {"entries": "key", "decisions": "id", "notices": "seq"}[table]
        select = f"SELECT {key}, created FROM {table} WHERE {condition} AND created >= ? ORDER BY created LIMIT ?"

        def delete(rows: Rows, transaction: Transaction) -> int:
            # The unary plus keeps both planners on the primary key.
            chosen = f"{key} IN ({placeholders(len(rows))}) AND {condition.replace('created', '+created')}"
            return transaction.execute(
                f"DELETE FROM {table} WHERE {chosen}", [*(row[0] for row in rows), *parameters]
            ).rowcount

        removed, since = 0, float("-inf")
        while rows := await self.database.scan(select, *parameters, since, _ROWS_AT_ONCE):
            started, since = monotonic(), rows[-1][1]
            removed += await self.database.transact(partial(delete, rows))
            if len(rows) < _ROWS_AT_ONCE:
                break
            await asyncio.sleep(monotonic() - started)
        return removed


def announce(transaction: Transaction, notice: Notice) -> None:
    transaction.execute("INSERT INTO notices (created, body) VALUES (?, ?)", (time(), msgspec.json.encode(notice)))


def _in_steps(records: Sequence[T]) -> Iterator[Sequence[T]]:
    return (records[start : start + _ROWS_AT_ONCE] for start in range(0, len(records), _ROWS_AT_ONCE))


def _read_by_key(transaction: Transaction, columns: str, keys: list[bytes]) -> Rows:
    select = f"SELECT key, {columns} FROM entries WHERE key IN ({placeholders(len(keys))})"
    return transaction.execute(select, keys).fetchall()


def _put_entries(transaction: Transaction, entries: Sequence[Entry]) -> None:
    """Where a key is taken, the later of the two entries stays."""
    new = {entry.key: entry for entry in entries}
    for key, old_id, old_created in _read_by_key(transaction, "id, created", list(new)):
        if old_id == new[key].id:
            del new[key]
        elif old_created > new[key].created:
            announce(transaction, Replacement(key, new.pop(key).id))
        else:
            announce(transaction, Replacement(key, old_id))
            transaction.execute("DELETE FROM entries WHERE key = ?", (key,))
    # A refreshed paraphrase now has an answer of its own, and workers must drop the one that they remember for it.
    select = f"SELECT DISTINCT key FROM decisions WHERE key IN ({placeholders(len(entries))}) AND kind || '' = 'served'"
    for (key,) in transaction.execute(select, [entry.key for entry in entries]).fetchall():
        announce(transaction, Replacement(key, old_id=""))
    transaction.executemany(_INSERT_ENTRY, [(*entry_row(entry), entry.size) for entry in new.values()])
