import pytest


@pytest.fixture
def store_options():
    """The settings that pick a store. A test module marked `every_store` runs once against each kind."""
    return {}
