import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from truehit.errors import InputError
from truehit.judge.cascade import Judge
from truehit.judge.models import ModelUnavailable


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".lock")


def test_racing_loads_prepare_one_copy_which_then_needs_no_base(tiny_judge):
    folder, models = tiny_judge
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: Judge.load(folder, models), range(2))
    shutil.rmtree(models / "tiny")
    assert len(visible(models)) == 1
    pairs = [("alpha beta", "alpha gamma")]
    assert first.judge(pairs) == second.judge(pairs) == Judge.load(folder, models).judge(pairs)


def test_the_version_follows_the_probabilities_and_not_the_threshold(tiny_judge, monkeypatch):
    folder, models = tiny_judge
    monkeypatch.setenv("TRUEHIT_MODELS_DIR", str(models))
    settings, versions = json.loads((folder / "judge.json").read_text()), []
    for change in ({}, {"threshold": 0.9}, {"slope": 2.0}):
        (folder / "judge.json").write_text(json.dumps(settings | change))
        versions.append(Judge.load(folder).version)
    assert versions[0] == versions[1] != versions[2]


def test_a_model_that_cannot_be_had_says_where_to_put_it(tiny_judge, tmp_path):
    with pytest.raises(ModelUnavailable, match=r"none/tiny could not be downloaded .* in .*empty.tiny"):
        Judge.load(tiny_judge[0], tmp_path / "empty")


def test_damaged_weights_leave_nothing_behind(tiny_judge):
    folder, models = tiny_judge
    (models / "tiny" / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ModelUnavailable, match="could not be prepared"):
        Judge.load(folder, models)
    assert visible(models) == ["tiny"]


def test_a_folder_that_is_no_judge_is_named(tmp_path):
    with pytest.raises(InputError, match=r"has no judge\.json"):
        Judge.load(tmp_path)
    (tmp_path / "judge.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format"):
        Judge.load(tmp_path)
