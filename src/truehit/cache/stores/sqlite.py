"""SQLite: one file, shared by the workers of one machine."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truehit.cache.records import Embedding
from truehit.cache.stores import schema
from truehit.cache.stores.columns import placeholders
from truehit.cache.stores.database import Rows, StoreError, StoreUnavailable, T, Transaction, Vectors

if TYPE_CHECKING:
    import numpy as np

_COUNTER = "INTEGER PRIMARY KEY AUTOINCREMENT"
_TYPES = {"bytes": "BLOB", "vector": "BLOB", "serial": _COUNTER, "row_number": _COUNTER}
_LARGEST_FILE_CHECKED_WHOLE = 32 * 2**20
_WAIT_FOR_LOCK_SECONDS = 5
_LOOKUP_WAIT_FOR_LOCK_MILLISECONDS = 50


class SqliteDatabase:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connections: dict[str, sqlite3.Connection] = {}
        self._threads = {lane: ThreadPoolExecutor(1, f"truehit-{lane}") for lane in ("write", "scan")}
        self._damage = ""

    async def open(self) -> None:
        if not self._connections:
            await asyncio.to_thread(self._guarded, self._prepare)

    async def close(self) -> None:
        connections, self._connections = self._connections, {}
        if connections:
            connections["lookup"].close()
            for lane, thread in self._threads.items():
                await asyncio.wrap_future(thread.submit(connections[lane].close))

    async def lookup(self, sql: str, *parameters: Any) -> Rows:
        # In WAL mode a reader waits for no writer, so an indexed read is cheaper here than a hop to a thread.
        return self._guarded(_read, self._connection("lookup"), sql, parameters)

    async def scan(self, sql: str, *parameters: Any) -> Rows:
        return await self._in_thread("scan", _read, sql, parameters)

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._in_thread("write", _transact, work)

    def add_vectors(self, transaction: Transaction, embeddings: list[Embedding]) -> None:
        rows = [(embedding.entry_key, embedding.space, embedding.vector) for embedding in embeddings]
        transaction.executemany("INSERT INTO vectors (entry_key, space, vector) VALUES (?, ?, ?)", rows)

    async def read_vectors(self, space: bytes, after: int, count: int, *, bulk: bool) -> Vectors | None:
        import numpy as np

        # One row for them all, because Python takes the GIL for every row.
        ((seqs, packed),) = await (self.scan if bulk else self.lookup)(
            "SELECT group_concat(seq), CAST(group_concat(vector, '') AS BLOB) "
            "FROM (SELECT seq, vector FROM vectors WHERE space = ? AND seq > ? ORDER BY seq LIMIT ?)",
            *(space, after, count),
        )
        if not seqs:
            return None
        numbers = np.fromstring(seqs, np.int64, sep=",")
        return numbers, np.frombuffer(packed, "<f2").reshape(len(numbers), -1)

    async def cosines(self, space: bytes, seqs: list[int], vector: "np.ndarray") -> list[tuple[int, bytes, float]]:
        import numpy as np

        select = f"SELECT seq, entry_key, vector FROM vectors WHERE seq IN ({placeholders(len(seqs))}) AND +space = ?"
        rows = await self.lookup(select, *seqs, space)
        stored = np.frombuffer(b"".join(row[2] for row in rows), "<f2").reshape(len(rows), len(vector))
        return [(seq, key, cosine) for (seq, key, _), cosine in zip(rows, (stored @ vector).tolist(), strict=True)]

    def _connection(self, lane: str) -> sqlite3.Connection:
        if not self._connections:
            raise StoreUnavailable(f"{self.path} is not open")
        return self._connections[lane]

    async def _in_thread(self, lane: str, work: Callable[..., T], *arguments: Any) -> T:
        future = self._threads[lane].submit(self._guarded, work, self._connection(lane), *arguments)
        return await asyncio.wrap_future(future)

    def _guarded(self, work: Callable[..., T], *arguments: Any) -> T:
        """Once damage has shown, the file is neither trusted nor written to again."""
        if not self._damage:
            try:
                return work(*arguments)
            except sqlite3.OperationalError as error:
                raise StoreUnavailable(f"{self.path} is unavailable: {error}") from error
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
                self._damage = str(error)
        raise schema.damaged(str(self.path), self._damage)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, _WAIT_FOR_LOCK_SECONDS, isolation_level=None, check_same_thread=False)
        for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON", "journal_size_limit = 8388608"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _prepare(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Only a new file is opened here: closing any descriptor would drop this process's SQLite locks on it.
        if not self.path.exists():
            os.close(os.open(self.path, os.O_CREAT, 0o600))
        self._inspect()
        with closing(self._connect()) as connection:
            if self._version(connection) < len(schema.MIGRATIONS):
                _transact(connection, lambda _: self._migrate(connection))
            _switch_to_wal(connection)
        lookups = self._connect()
        lookups.execute(f"PRAGMA busy_timeout = {_LOOKUP_WAIT_FOR_LOCK_MILLISECONDS}")
        self._connections = {"lookup": lookups, **{lane: self._connect() for lane in self._threads}}

    def _inspect(self) -> None:
        """Read-only, because closing a connection that could write would fold the log into a file that we refuse."""
        uri = f"{self.path.absolute().as_uri()}?mode=ro"
        # What only a writer can get past, such as the journal of a crash, is left to the one that comes next.
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(uri, 0, uri=True)) as connection:
            self._version(connection)
            if self.path.stat().st_size <= _LARGEST_FILE_CHECKED_WHOLE:
                ((finding,),) = connection.execute("PRAGMA quick_check(1)").fetchall()
                if finding != "ok":
                    raise schema.damaged(str(self.path), finding.splitlines()[-1])

    def _version(self, connection: sqlite3.Connection) -> int:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT group_concat(name) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application == schema.APPLICATION_ID:
            schema.check(connection, version, set((tables or "").split(",")), str(self.path))
        elif application or version or tables:
            raise StoreError(f"{self.path} is not a truehit store. Move it away, or use another --data-dir.")
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        schema.migrate(connection, self._version(connection), _TYPES)
        connection.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock by itself, and workers start together."""
    deadline = time.monotonic() + _WAIT_FOR_LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _read(connection: sqlite3.Connection, sql: str, parameters: tuple[Any, ...]) -> Rows:
    return connection.execute(sql, parameters).fetchall()


def _transact(connection: sqlite3.Connection, work: Callable[[Transaction], T]) -> T:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        return work(connection)
