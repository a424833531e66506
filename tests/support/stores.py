"""Fixtures that run a test against each kind of store."""

import os
from contextlib import AsyncExitStack

import pytest

from truehit.cache.settings import CacheSettings
from truehit.cache.stores import store_for

URL_VARIABLE = "TEST_POSTGRES_URL"


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("every_store") and "store_kind" in metafunc.fixturenames:
        metafunc.parametrize("store_kind", ["sqlite", "postgres"])


@pytest.fixture
def store_kind():
    return "sqlite"


@pytest.fixture
def store_options(store_kind, request):
    """The settings that pick a store. A test marked `every_store` runs once against each kind."""
    return {"store": request.getfixturevalue("postgres_url")} if store_kind == "postgres" else {}


@pytest.fixture(scope="session")
def postgres():
    """A superuser's connection to the test server."""
    if not os.environ.get(URL_VARIABLE):
        pytest.skip(f"no PostgreSQL with pgvector: set {URL_VARIABLE}, or run `. .ci/postgres` first")
    import psycopg

    with psycopg.connect(os.environ[URL_VARIABLE], autocommit=True) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        yield connection


@pytest.fixture
def postgres_url(postgres, monkeypatch):
    """The URL of an empty schema."""
    # A busy machine must not pass for a hung server.
    monkeypatch.setattr("truehit.cache.stores.postgres.LOOKUP_SECONDS", 20)
    url, name = os.environ[URL_VARIABLE], f"test_{os.urandom(8).hex()}"
    postgres.execute(f"CREATE SCHEMA {name}")
    yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{name},public"
    postgres.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
async def open_store(store_options, tmp_path):
    """`await open_store()` opens the test's store as one more worker would."""
    async with AsyncExitStack() as opened:

        def open_one(**options):
            settings = CacheSettings.parse({"data_dir": tmp_path / "data", **store_options, **options})
            return opened.enter_async_context(store_for(settings))

        yield open_one


@pytest.fixture
async def store(open_store):
    return await open_store()
