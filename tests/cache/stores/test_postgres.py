"""What only a server can do to us: refuse, stop and hang."""

import asyncio
import os
import traceback
from urllib.parse import urlsplit

import pytest

from tests.support.postgres import PROGRAMS_VARIABLE, private_postgres
from tests.support.proxy import PARAPHRASE, Q, until
from truehit.cache.stores import StoreError, StoreUnavailable
from truehit.errors import InputError

psycopg = pytest.importorskip("psycopg", reason="the [postgres] extra is not installed")


@pytest.fixture(scope="module")
def server():
    if not os.environ.get(PROGRAMS_VARIABLE):
        pytest.skip(f"no PostgreSQL to start and stop: set {PROGRAMS_VARIABLE}, or run `. .ci/postgres` first")
    with private_postgres(fsync="off") as running:
        yield running


def administer(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


async def test_requests_pass_through_a_stopped_server_and_caching_resumes(start, server, monkeypatch):
    monkeypatch.setattr("truehit.cache.stores.postgres.LOOKUP_SECONDS", 20)
    proxy = await start(store=server.url)
    await proxy.ask(Q)
    await until(proxy.indexed)
    server.stop("immediate")
    try:
        await until(lambda: not proxy.engine.store_is_readable)
        latecomer = await start(store=server.url)
        replies = [await each.ask(Q) for each in (proxy, latecomer)]
        assert [(reply.status, reply.reason) for reply in replies] == [(200, "store-error")] * 2
    finally:
        server.start()
    for each, question, outcome in ((proxy, PARAPHRASE, "semantic"), (latecomer, Q, "exact")):
        await until(lambda engine=each.engine: engine.store_is_readable)
        assert await each.outcomes(question) == [outcome]


async def test_no_statement_fails_for_a_restart_that_is_over(open_store, server):
    store = await open_store(store=server.url)
    secret = await store.database.scan("SELECT value FROM secret")
    server.stop()
    server.start()
    assert await store.database.scan("SELECT value FROM secret") == secret


async def test_reads_and_writes_give_up_on_a_server_that_hangs(open_store, server, monkeypatch):
    monkeypatch.setattr("truehit.cache.stores.postgres.STATEMENT_SECONDS", 1)
    database = (await open_store(store=server.url)).database

    async def write():
        return await database.transact(lambda transaction: transaction.execute("SELECT 1").fetchall())

    await write()
    with server.frozen():
        with pytest.raises(StoreUnavailable, match="unavailable"):
            await database.lookup("SELECT 1")
        with pytest.raises(StoreUnavailable, match="unavailable"):
            await write()
    assert await write() == [(1,)]


async def test_a_role_that_cannot_add_pgvector_is_told_what_to_ask_for(open_store, server):
    administer(server.url, "CREATE ROLE app LOGIN PASSWORD 'p@ss/word'", "CREATE DATABASE app OWNER app")
    url = f"postgresql://app:p%40ss%2Fword@127.0.0.1:{urlsplit(server.url).port}/app"
    with pytest.raises(StoreError, match=r"needs the pgvector extension.*superuser.*CREATE EXTENSION vector"):
        await open_store(store=url)
    administer(server.url.removesuffix("postgres") + "app", "CREATE EXTENSION vector")
    assert await (await open_store(store=url)).blocks() == set()


async def test_a_long_queue_at_a_server_that_answers_is_no_outage(open_store, server):
    database = (await open_store(store=server.url)).database
    lookups = (database.lookup("SELECT 1 FROM pg_sleep(0.02)") for _ in range(200))
    assert await asyncio.gather(*lookups) == [[(1,)]] * 200


async def test_a_database_in_a_narrow_encoding_is_refused(open_store, server):
    administer(server.url, "CREATE DATABASE narrow ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(StoreError, match="ENCODING 'UTF8'"):
        await open_store(store=server.url.removesuffix("postgres") + "narrow")


async def test_another_programs_tables_are_left_alone(open_store, postgres_url):
    administer(postgres_url, "CREATE TABLE ledger (amount INTEGER)")
    with pytest.raises(StoreError, match="is not a truehit store, and has a table named ledger"):
        await open_store(store=postgres_url)
    with psycopg.connect(postgres_url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        assert tables.fetchall() == [("ledger",)]


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("truehit:hunter2@{}/postgres", StoreUnavailable),
        ("{}/postgres?user=truehit&password=hunter2", StoreUnavailable),
        ("truehit:x@hunter2@{}/postgres", InputError),
        ("truehit:hunter2/x@{}/postgres", InputError),
        ("truehit:hunter2%zz@{}/postgres", InputError),
        ("truehit:hunter2@{}/postgres?colour=red", InputError),
    ],
)
async def test_no_message_holds_the_password(open_store, server, url, error):
    with pytest.raises(error) as failure:
        await open_store(store="postgresql://" + url.format(f"127.0.0.1:{urlsplit(server.url).port}"))
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))
