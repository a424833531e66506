from contextlib import AsyncExitStack

import pytest

from truehit.cache.settings import CacheSettings
from truehit.cache.stores import store_for


@pytest.fixture
def store_options():
    """The settings that pick a store. A test module marked `every_store` runs once against each kind."""
    return {}


@pytest.fixture
async def open_store(store_options, tmp_path):
    """`await open_store()` opens the test's store as one more worker would."""
    async with AsyncExitStack() as opened:
        settings = CacheSettings.parse({"data_dir": tmp_path / "data", **store_options})
        yield lambda: opened.enter_async_context(store_for(settings))


@pytest.fixture
async def store(open_store):
    return await open_store()
