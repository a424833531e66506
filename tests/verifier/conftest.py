from dataclasses import replace

import pytest

from tests.verifier.provider import Provider
from truehit.verifier import USAGE
from truehit.verifier.backends import failures
from truehit.verifier.prefixes import RULES


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No .env and no real pauses."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(failures, "FIRST_BACKOFF_SECONDS", 0)
    monkeypatch.setitem(RULES, "deepseek", replace(RULES["deepseek"], settle_seconds=0.001))
    USAGE.reset()


@pytest.fixture
def server(isolated, monkeypatch):
    """A provider that the environment points to."""
    with Provider().serving() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        yield provider
