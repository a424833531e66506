"""Imports point one way, as docs/architecture.md lists them."""

import re
from pathlib import Path

import pytest
import semantic_cache

import truehit
import truehit.verifier

LAYERS = ["cli", "workflows", "proxy", "cache", "compact", "judge", "verifier", "wire", "usage"]


def imported_by(folder):
    source = "\n".join(path.read_text("utf-8") for path in folder.rglob("*.py"))
    return set(re.findall(r"^\s*(?:from|import) truehit\b\.?(\w*)", source, re.MULTILINE))


@pytest.mark.parametrize("layer", LAYERS)
def test_no_package_imports_one_above_it(layer):
    assert not imported_by(Path(truehit.__file__).parent / layer) & set(LAYERS[: LAYERS.index(layer)])


def test_the_environment_stands_alone():
    assert not imported_by(Path(semantic_cache.__file__).parent)


def test_the_top_level_package_has_every_name_of_the_verifier():
    assert set(truehit.verifier.__all__) <= set(truehit.__all__)
    assert all(getattr(truehit, name) for name in truehit.__all__)
