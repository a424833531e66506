"""The stored format, as numbered migrations. A released migration is never edited: add another."""

import os
import re
from collections.abc import Mapping

from truehit.cache.stores.database import StoreError, Transaction

APPLICATION_ID = int.from_bytes(b"thit")
MIGRATIONS = [
    """
    CREATE TABLE secret (value {bytes} NOT NULL);

    CREATE TABLE entries (
        key {bytes} PRIMARY KEY, id TEXT NOT NULL, partition {bytes} NOT NULL, tenant {bytes} NOT NULL,
        namespace TEXT NOT NULL, model TEXT NOT NULL, protocol TEXT NOT NULL, created DOUBLE PRECISION NOT NULL,
        size BIGINT NOT NULL, embedder TEXT NOT NULL, usage {bytes} NOT NULL, question {bytes}, reply {bytes} NOT NULL
    );
    CREATE INDEX entries_by_age ON entries (created, size);
    CREATE INDEX entries_by_id ON entries (id);
    CREATE INDEX entries_by_embedder ON entries (embedder) WHERE question IS NOT NULL;

    CREATE TABLE vectors (
        seq {row_number}, entry_key {bytes} NOT NULL UNIQUE REFERENCES entries (key) ON DELETE CASCADE,
        space {bytes} NOT NULL, vector {vector} NOT NULL
    );
    CREATE INDEX vectors_by_space ON vectors (space, seq);

    CREATE TABLE decisions (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, key {bytes} NOT NULL, entry_key {bytes} NOT NULL,
        entry_id TEXT NOT NULL, tenant {bytes} NOT NULL, namespace TEXT NOT NULL, model TEXT NOT NULL,
        created DOUBLE PRECISION NOT NULL, size BIGINT NOT NULL, cosine DOUBLE PRECISION NOT NULL,
        probability DOUBLE PRECISION NOT NULL, reason TEXT NOT NULL, judge TEXT NOT NULL, shadow BOOLEAN NOT NULL,
        label BOOLEAN, labelled_by TEXT, q_new {bytes} NOT NULL, q_cached {bytes} NOT NULL,
        cached_answer {bytes} NOT NULL, fresh_answer {bytes}
    );
    CREATE INDEX decisions_by_key ON decisions (key);
    CREATE INDEX decisions_by_age ON decisions (created, size);
    CREATE INDEX decisions_by_kind ON decisions (kind, created);
    CREATE INDEX labelled_decisions ON decisions (created) WHERE label IS NOT NULL;

    CREATE TABLE blocks (pair {bytes} PRIMARY KEY);
    CREATE TABLE notices (seq {serial}, created DOUBLE PRECISION NOT NULL, body {bytes} NOT NULL);

    CREATE TABLE ledger (
        period BIGINT NOT NULL, model TEXT NOT NULL, outcome TEXT NOT NULL, reason TEXT NOT NULL,
        estimated BOOLEAN NOT NULL, priced BOOLEAN NOT NULL, requests BIGINT NOT NULL,
        input_tokens BIGINT, cached_input_tokens BIGINT, cache_write_tokens BIGINT, output_tokens BIGINT,
        reasoning_tokens BIGINT, input_with_known_cache BIGINT NOT NULL, cost DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (period, model, outcome, reason, estimated, priced)
    );
    CREATE TABLE latency (
        period BIGINT NOT NULL, outcome TEXT NOT NULL, bucket INTEGER NOT NULL, requests BIGINT NOT NULL,
        PRIMARY KEY (period, outcome, bucket)
    )
    """,
]
"""A store's format is the number of these that it has had."""


def tables_at(version: int) -> set[str]:
    return set(re.findall(r"CREATE TABLE (\w+)", "".join(MIGRATIONS[:version])))


def check(store: Transaction, version: int, tables: set[str], name: str) -> None:
    """Refuse a store of ours that is newer than this program, or that has lost a part."""
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{name} has format {version}, and this truehit reads up to format {len(MIGRATIONS)}. "
            "Upgrade truehit, or use another store."
        )
    if version < 1:
        raise damaged(name, "it has no format number")
    if missing := tables_at(version) - tables:
        raise damaged(name, f"its table {min(missing)} is missing")
    if not store.execute("SELECT 1 FROM secret").fetchall():
        raise damaged(name, "the secret of its keys is missing")


def damaged(name: str, cause: object) -> StoreError:
    return StoreError(f"{name} is damaged ({cause}). It was left as it is: move it away, or use another store.")


def migrate(transaction: Transaction, version: int, types: Mapping[str, str]) -> None:
    """Bring a store from `version` up to date. `types` spells the columns that differ between databases."""
    for migration in MIGRATIONS[version:]:
        for statement in migration.format_map(types).split(";"):
            transaction.execute(statement)
    if version == 0:
        transaction.execute("INSERT INTO secret VALUES (?)", (os.urandom(32),))
