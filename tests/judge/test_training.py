import json
import random
import shutil

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="training needs the [train] extra")

from truehit.errors import InputError  # noqa: E402
from truehit.judge.cascade import Judge  # noqa: E402
from truehit.judge.folder import ADAPTER_FILE, DEFAULT_JUDGE, read_settings  # noqa: E402
from truehit.judge.models import EMBEDDER, base_files, prepared_folder  # noqa: E402
from truehit.judge.tokens import both_directions, load_tokenizer  # noqa: E402
from truehit.judge.training import loop, run  # noqa: E402
from truehit.judge.training.examples import Example, open_examples, restyled  # noqa: E402
from truehit.judge.training.groups import read_groups  # noqa: E402
from truehit.judge.training.model import AdaptedModel  # noqa: E402

SAFE, UNSAFE = ("alpha beta", "alpha gamma"), ("alpha beta", "delta gamma")


def write_pairs(path, rows):
    path.write_text("\n".join(json.dumps({"q_new": a, "q_cached": b, "label": label}) for (a, b), label in rows))
    return path


@pytest.fixture
def train(tiny_judge, tmp_path, monkeypatch):
    folder, models = tiny_judge
    embedder = prepared_folder(EMBEDDER)
    shutil.copytree(embedder, models / embedder.name)
    few = read_groups("train")[:4]
    monkeypatch.setattr(run, "read_groups", lambda split: few)
    torch.set_num_threads(1)
    options = {
        "start": folder,
        "pair_files": [write_pairs(tmp_path / "own.jsonl", [(SAFE, True), (UNSAFE, False)] * 200)],
        "calibration_file": write_pairs(
            tmp_path / "held.jsonl", [((f"Is {n} odd?", "Is 9 odd?"), False) for n in range(9)]
        ),
        "steps": 48,
        "learning_rate": 5e-3,
        "max_wrong_rate": 0.5,
        "device": "cpu",
        "models_dir": models,
    }
    return lambda name, **changes: run.train_judge(tmp_path / name, **options | changes)


def test_training_exports_a_judge_that_has_learnt_the_users_pairs(train, tiny_judge, tmp_path):
    train("out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["adapter.safetensors", "judge.json"]
    safe, unsafe = Judge.load(tmp_path / "out", tiny_judge[1]).judge([SAFE, UNSAFE])
    assert safe.probability > 0.7 > 0.3 > unsafe.probability


def test_an_interrupted_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    save = loop.Trainer.save

    def save_and_stop(trainer, path):
        save(trainer, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(loop.Trainer, "save", save_and_stop)
        train("resumed", steps=20)
    with pytest.raises(InputError, match="other data or options"):
        train("resumed", steps=21)
    train("resumed", steps=20)
    train("unbroken", steps=20)
    assert (tmp_path / "resumed" / ADAPTER_FILE).read_bytes() == (tmp_path / "unbroken" / ADAPTER_FILE).read_bytes()


def test_the_picked_pairs_are_mostly_hard_and_stand_for_all():
    rng, errors = np.random.default_rng(0), np.array([0.9] * 5 + [0.03] * 55)
    picks = [loop.priority_sample(errors, 20, rng) for _ in range(500)]
    assert all(len(pick) == 20 and pick.keys() >= set(range(5)) for pick in picks)
    assert np.mean([sum(pick.values()) for pick in picks]) == pytest.approx(60, rel=0.03)


def test_restyling_keeps_a_capital_that_makes_a_pair_unsafe():
    rng, texts = random.Random(0), ("How do I clean Windows?", "How do I clean windows?")
    unsafe, safe = ([restyled(Example(*texts, label), rng)[0] for _ in range(200)] for label in (False, True))
    assert all("Windows" in text for text in unsafe)
    assert not all("Windows" in text for text in safe)


def test_calibration_pairs_may_not_be_trained_on(train, tmp_path):
    with pytest.raises(InputError, match="9 training pairs are calibration pairs too"):
        train("out", pair_files=[tmp_path / "held.jsonl"])


def test_the_served_graph_computes_what_training_does(models):
    base = base_files(read_settings(DEFAULT_JUDGE).base)
    model = AdaptedModel(base, rank=1, device="cpu", adapter=DEFAULT_JUDGE / ADAPTER_FILE)
    tokenizer, groups = load_tokenizer(base), read_groups("tuning")[:8]
    directions = [
        both_directions(tokenizer, pair.q_new, pair.q_cached)[0] for g in groups for pair in [*g.pairs()][::10]
    ]
    with torch.no_grad():
        trained = model.log_odds(directions)[0].numpy()
    # The two round their weights differently, which moves a score near the boundary by 1 or so.
    differences = abs(np.array(models[1].model.heads(directions))[:, 0] - trained)
    assert np.median(differences) < 0.3 and differences.max() < 2 < np.ptp(trained)


def test_open_sets_of_pairs_groups_and_follow_ups_are_read(tmp_path):
    rows = [{"a": "x", "b": "y", "same": True}, {"text": "Is it?", "standalone": False, "rewrite": "Is Rome?"}]
    rows += [{"text": text, "group": text[0], "family": "f"} for text in ("a1", "a2", "b1")]
    (tmp_path / "open.json").write_text(json.dumps(rows))
    examples = {(*sorted(example[:2]), example.safe) for example in open_examples(tmp_path / "open.json")}
    assert {("x", "y", True), ("Is it?", "Is it?", False), ("a1", "a2", True), ("a1", "b1", False)} < examples
