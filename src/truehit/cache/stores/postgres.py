"""PostgreSQL with pgvector: one server, shared by the workers of many hosts."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import psycopg

from truehit.cache.records import Embedding
from truehit.cache.stores import schema
from truehit.cache.stores.connections import Address, Pool, Session
from truehit.cache.stores.database import Rows, StoreError, T, Transaction, Vectors

LOOKUP_SECONDS = 0.5
"""How long a request waits for a silent server."""
STATEMENT_SECONDS = 15
_SCAN_SECONDS = 30
_TYPES = {
    "bytes": "BYTEA",
    "vector": "halfvec",
    "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    # With an index on it alone, the planner would walk through a huge space in search of a small one.
    "row_number": "BIGINT GENERATED ALWAYS AS IDENTITY",
}
_LOCK = f"SELECT pg_advisory_xact_lock({schema.APPLICATION_ID}, hashtext(current_schema()))"
_LOCK_FOR_MIGRATION = f"SELECT pg_advisory_xact_lock({schema.APPLICATION_ID})"
_FORMAT_TABLE = "truehit_format"


class PostgresDatabase:
    def __init__(self, url: str) -> None:
        address = Address(url)
        self._name = address.name
        self._lookups = Pool(address, 4, LOOKUP_SECONDS)
        self._scans = Pool(address, 2, _SCAN_SECONDS)
        self._writes = Pool(address, 1, STATEMENT_SECONDS)

    async def open(self) -> None:
        self._lookups.is_open = self._scans.is_open = self._writes.is_open = True
        await self._scans.run(self._prepare)
        await self._lookups.run(lambda _: None)  # Connecting may take longer than a lookup would wait.

    async def close(self) -> None:
        for pool in (self._lookups, self._scans, self._writes):
            await pool.close()

    async def lookup(self, sql: str, *parameters: Any) -> Rows:
        return await self._lookups.run_promptly(lambda session: session.execute(sql, parameters).fetchall())

    async def scan(self, sql: str, *parameters: Any) -> Rows:
        return await self._scans.run(lambda session: session.execute(sql, parameters).fetchall())

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        return await self._writes.run(lambda session: _transact(session, work))

    def add_vectors(self, transaction: Transaction, embeddings: list[Embedding]) -> None:
        rows = [(each.entry_key, each.space, _Halfvec(np.frombuffer(each.vector or b"", "<f2"))) for each in embeddings]
        transaction.executemany("INSERT INTO vectors (entry_key, space, vector) VALUES (?, ?, ?)", rows)

    async def read_vectors(self, space: bytes, after: int, count: int, *, bulk: bool) -> Vectors | None:
        select = "SELECT seq, vector FROM vectors WHERE space = ? AND seq > ? ORDER BY seq LIMIT ?"
        if not (rows := await (self.scan if bulk else self.lookup)(select, space, after, count)):
            return None
        seqs, packed = zip(*rows, strict=True)
        with_headers = np.frombuffer(b"".join(packed), ">f2").reshape(len(rows), -1)
        return np.array(seqs), with_headers[:, _Halfvec.HEADER.size // 2 :]

    async def cosines(self, space: bytes, seqs: list[int], vector: np.ndarray) -> list[tuple[int, bytes, float]]:
        return await self.lookup(
            "SELECT seq, entry_key, inner_product(vector, ?::halfvec) FROM vectors "
            "WHERE space = ? AND seq = ANY(?::BIGINT[])",
            *(_Halfvec(vector), space, str(set(seqs))),
        )

    def _prepare(self, session: Session) -> None:
        try:
            if self._version(session) < len(schema.MIGRATIONS):
                _transact(session, lambda _: self._migrate(session))
        except (psycopg.errors.InsufficientPrivilege, psycopg.errors.InvalidSchemaName) as error:
            raise StoreError(
                f"{self._name}: {error.diag.message_primary}. truehit needs a schema of its own."
            ) from None

    def _version(self, session: Session) -> int:
        rows = session.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()").fetchall()
        tables = {name for (name,) in rows}
        if _FORMAT_TABLE not in tables:
            if taken := tables & schema.tables_at(len(schema.MIGRATIONS)):
                raise StoreError(
                    f"{self._name} is not a truehit store, and has a table named {min(taken)}. "
                    "Use another database or schema."
                )
            return 0
        ((version,),) = session.execute(f"SELECT COALESCE(MAX(version), 0) FROM {_FORMAT_TABLE}").fetchall()
        schema.check(session, version, tables, self._name)
        return version

    def _migrate(self, session: Session) -> None:
        session.execute(_LOCK_FOR_MIGRATION)
        version = self._version(session)  # Another host may have come first.
        if session.execute("SELECT 1 WHERE getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII')").fetchall():
            raise StoreError(f"{self._name} cannot hold all text. Use a database with ENCODING 'UTF8'.")
        self._require_pgvector(session)
        schema.migrate(session, version, _TYPES)
        session.execute(f"CREATE TABLE IF NOT EXISTS {_FORMAT_TABLE} (version INTEGER PRIMARY KEY)")
        session.execute(f"INSERT INTO {_FORMAT_TABLE} VALUES (?) ON CONFLICT DO NOTHING", (len(schema.MIGRATIONS),))

    def _require_pgvector(self, session: Session) -> None:
        needed = f"{self._name} needs the pgvector extension, 0.7 or later"
        if not session.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchall():
            raise StoreError(f"{needed}. Install it on the server.")
        try:
            session.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except psycopg.errors.InsufficientPrivilege:
            raise StoreError(f"{needed}. As a superuser, run in that database: CREATE EXTENSION vector") from None
        if session.execute("SELECT 1 WHERE to_regtype('halfvec') IS NULL").fetchall():
            raise StoreError(f"{needed}. Run ALTER EXTENSION vector UPDATE, or add its schema to the search_path.")


def _transact(session: Session, work: Callable[[Transaction], T]) -> T:
    """The lock makes notices and vectors appear in order of `seq`, so a reader that follows `seq` misses none."""
    session.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
    session.execute(_LOCK)
    result = work(session)
    session.execute("COMMIT")
    return result


class _Halfvec:
    """A vector in pgvector's binary form."""

    HEADER = struct.Struct(">Hxx")

    def __init__(self, vector: np.ndarray) -> None:
        self.packed = self.HEADER.pack(len(vector)) + vector.astype(">f2").tobytes()


class _HalfvecDumper(psycopg.adapt.Dumper):
    format = psycopg.pq.Format.BINARY

    def dump(self, vector: _Halfvec) -> bytes:
        return vector.packed


psycopg.adapters.register_dumper(_Halfvec, _HalfvecDumper)
