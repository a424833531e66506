"""The stored format: its migrations, and the stores that must be refused."""

import asyncio
import shutil
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.support.entries import make_entry, put_entries
from truehit.cache.records import Block, Purge, Replacement
from truehit.cache.report import build_report
from truehit.cache.stores import SQLITE_FILE, StoreError, StoreUnavailable, schema, sqlite

FROZEN = Path(__file__).with_name("frozen")
"""Dumps of a small store in each released format. They are never edited."""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data" / SQLITE_FILE


def run_script(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)


@pytest.fixture
def format_1(store_kind, store_options, file):
    dump = (FROZEN / f"format-1.{store_kind}.sql").read_text("utf-8")
    if store_kind == "sqlite":
        run_script(file, dump)
    else:
        import psycopg

        with psycopg.connect(store_options["store"]) as connection:
            connection.execute(dump)


async def execute(store, sql):
    await store.database.transact(lambda transaction: transaction.execute(sql))


@pytest.mark.every_store
async def test_a_store_of_format_1_opens_whole(format_1, store):
    assert await store.secret() == bytes(range(32))
    entry = await store.entry(b"key-1")
    assert (entry.question, entry.namespace, entry.reply) == ("Où est la gare ?", "docs", b'{"answer":1}')
    assert (entry.usage.input_tokens, entry.usage.output_tokens) == (100, 20)
    assert await store.nearest(b"space", np.float32([0, 1, 0]), 3) == [(b"key-2", 1), (b"key-1", 0)]
    approval = await store.approval(b"key-3")
    assert (approval.entry_id, approval.q_new, approval.probability, approval.label) == (
        "id1",
        "La gare ?",
        0.99,
        False,
    )
    assert await store.blocks() == {b"pair"}
    notices = [Block(b"pair"), Purge(5.0, "old"), Replacement(b"key-1", "id0")]
    assert [notice for _, notice in await store.notices(0)] == notices
    report = await build_report(store, {})
    assert (report.entries, report.requests["exact"], report.saved.cost) == (2, 3, 0.25)
    await put_entries(store, [make_entry(key=b"key-1", id="later")])
    assert (await store.entry(b"key-1")).id == "later"
    assert await store.notices(3) == [(4, Replacement(b"key-1", "id1"))]


@pytest.mark.every_store
async def test_migrations_run_once_each_and_in_order(format_1, open_store, monkeypatch):
    added = ["CREATE TABLE steps (done TEXT); INSERT INTO steps VALUES ('a')", "UPDATE steps SET done = done || 'b'"]
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, *added])
    await open_store()
    schema.MIGRATIONS.append("UPDATE steps SET done = done || 'c'")
    await open_store()
    store = await open_store()
    assert await store.database.scan("SELECT done FROM steps") == [("abc",)]
    assert await store.entry(b"key-1")


@pytest.mark.every_store
async def test_a_migration_that_fails_changes_nothing(format_1, open_store, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Exception, match="nowhere"):
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "DELETE FROM entries", "DELETE FROM nowhere"])
        await open_store()
    assert await (await open_store()).entry(b"key-1")


@pytest.mark.every_store
async def test_workers_that_start_together_make_one_store(open_store):
    stores = await asyncio.gather(*(open_store() for _ in range(6)))
    assert len({await store.secret() for store in stores}) == 1
    assert await stores[0].database.scan("SELECT COUNT(*) FROM secret") == [(1,)]


@pytest.mark.every_store
async def test_a_newer_store_is_refused_and_keeps_its_rows(format_1, open_store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "CREATE TABLE later (x INTEGER)"])
        newer = await open_store()
    with pytest.raises(StoreError, match=r"has format \d+, and this truehit reads up to .* Upgrade truehit"):
        await open_store()
    assert await newer.entry(b"key-1")


@pytest.mark.every_store
@pytest.mark.parametrize(
    ("loss", "cause"), [("DROP TABLE blocks", "table blocks is missing"), ("DELETE FROM secret", "secret")]
)
async def test_a_store_that_has_lost_a_part_is_refused(open_store, store, loss, cause):
    await execute(store, loss)
    with pytest.raises(StoreError, match=f"is damaged .*{cause}"):
        await open_store()


def overwrite(file, start, content):
    whole = bytearray(file.read_bytes())
    whole[start : start + len(content)] = content
    file.write_bytes(whole)


def spoil_table(file, table):
    with closing(sqlite3.connect(file)) as connection:
        select = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?"
        ((start,),) = connection.execute(select, (table,))
    overwrite(file, start, b"\xff" * 100)


def replace_with_another_database(file):
    file.unlink()
    run_script(file, "CREATE TABLE recipes (name TEXT)")


def crash_a_newer_release(file):
    """Its last transaction is still in the write-ahead log."""
    live = shutil.copy(file, file.with_name("live"))
    with closing(sqlite3.connect(live)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 999")
        shutil.copy(live, file)
        shutil.copy(f"{live}-wal", f"{file}-wal")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: run_script(file, "PRAGMA user_version = 999"), "has format 999"),
        (crash_a_newer_release, "has format 999"),
        (replace_with_another_database, "is not a truehit store"),
        (lambda file: file.write_text("My notes\n" * 100), "is damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:10_000]), "is damaged"),
        (lambda file: overwrite(file, 0, bytes(16)), "is damaged"),
        (lambda file: spoil_table(file, "entries"), "is damaged"),
    ],
)
async def test_a_refused_file_is_named_and_stays_byte_for_byte(format_1, file, open_store, spoil, message):
    spoil(file)
    before = {path: path.read_bytes() for path in file.parent.iterdir()}
    with pytest.raises(StoreError, match=message) as refusal:
        await open_store()
    assert str(file) in str(refusal.value)
    assert {path: path.read_bytes() for path in before} == before


async def test_damage_that_shows_later_ends_all_writing(format_1, file, open_store, monkeypatch):
    monkeypatch.setattr(sqlite, "_LARGEST_FILE_CHECKED_WHOLE", 0)
    spoil_table(file, "blocks")
    store = await open_store()
    before = file.read_bytes()
    with pytest.raises(StoreError, match="is damaged"):
        await store.blocks()
    with pytest.raises(StoreError, match="is damaged"):
        await execute(store, "DELETE FROM entries")
    await store.database.close()
    assert file.read_bytes() == before


async def test_a_locked_file_is_named_and_can_still_be_read(format_1, file, open_store, monkeypatch):
    monkeypatch.setattr(sqlite, "_WAIT_FOR_LOCK_SECONDS", 0.01)
    store = await open_store()
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailable, match=r"truehit\.db is unavailable: database is locked"):
            await store.purge(Purge(1e12))
        assert await store.entry(b"key-1")
    assert await store.purge(Purge(1e12)) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no mode bits")
async def test_only_the_owner_can_read_the_files(store, tmp_path):
    await put_entries(store, [make_entry()])
    modes = {
        path.name: stat.S_IMODE(path.stat().st_mode)
        for path in tmp_path.glob("data*/")
        for path in (path, *path.iterdir())
    }
    assert modes == {"data": 0o700, "truehit.db": 0o600, "truehit.db-wal": 0o600, "truehit.db-shm": 0o600}
