"""SQLite: one file, shared by the workers of one machine."""

import asyncio
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truehit.cache.records import Embedding
from truehit.cache.stores.columns import placeholders
from truehit.cache.stores.database import Rows, StoreError, T, Transaction, Vectors
from truehit.cache.stores.schema import FORMAT_VERSION, check_version, migrate

if TYPE_CHECKING:
    import numpy as np

_APPLICATION_ID = int.from_bytes(b"thit")
_TYPES = {"bytes": "BLOB", "vector": "BLOB", "serial": "INTEGER PRIMARY KEY AUTOINCREMENT"}
_WAIT_FOR_LOCK_SECONDS = 5
_LOOKUP_WAIT_FOR_LOCK_SECONDS = 0.05


class _Lane:
    """A connection with a thread of its own."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._thread = ThreadPoolExecutor(1, "truehit-sqlite")

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._connection)

    async def close(self) -> None:
        await self.run(sqlite3.Connection.close)
        self._thread.shutdown(wait=False)


class SqliteDatabase:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lanes: dict[str, _Lane] = {}

    async def open(self) -> None:
        if self._lanes:
            return
        await asyncio.to_thread(self._prepare)
        # In WAL mode a reader waits for no writer, so an indexed read is cheaper here than a hop to a thread.
        self._lookups = self._connect(_LOOKUP_WAIT_FOR_LOCK_SECONDS)
        self._lanes = {name: _Lane(self._connect()) for name in ("write", "scan")}

    async def close(self) -> None:
        lanes, self._lanes = self._lanes, {}
        if lanes:
            self._lookups.close()
        for lane in lanes.values():
            await lane.close()

    async def lookup(self, sql: str, *parameters: Any) -> Rows:
        return self._lookups.execute(sql, parameters).fetchall()

    async def scan(self, sql: str, *parameters: Any) -> Rows:
        return await self._lanes["scan"].run(lambda connection: connection.execute(sql, parameters).fetchall())

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._lanes["write"].run(lambda connection: _transact(connection, work))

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

    def _connect(self, wait_for_lock: float = _WAIT_FOR_LOCK_SECONDS) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, wait_for_lock, isolation_level=None, check_same_thread=False)
        for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON", "journal_size_limit = 8388608"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _prepare(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Only a new file is opened here: closing any descriptor would drop this process's SQLite locks on it.
        if not self.path.exists():
            os.close(os.open(self.path, os.O_CREAT, 0o600))
        try:
            connection = self._connect()
            try:
                if self._version(connection) < FORMAT_VERSION:
                    connection.execute("PRAGMA journal_mode = WAL")
                    _transact(connection, lambda _: self._migrate(connection))
            finally:
                connection.close()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            raise StoreError(
                f"{self.path} is damaged ({error}). It was left as it is: move it away, or use another --data-dir."
            ) from error

    def _version(self, connection: sqlite3.Connection) -> int:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != _APPLICATION_ID and tables:
            raise StoreError(f"{self.path} is not a truehit store. Move it away, or use another --data-dir.")
        check_version(version, str(self.path))
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        migrate(connection, self._version(connection), _TYPES)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _transact(connection: sqlite3.Connection, work: Callable[[Transaction], T]) -> T:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        return work(connection)
