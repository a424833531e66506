import json

import pytest
from typer.testing import CliRunner

from truehit.cli import app
from truehit.errors import InputError
from truehit.judge.cascade import Judge

PAIRS = """\
ID;Q_new;Q_cached;Label;Case
a;How do I reset my password?;What are the steps to reset my password?;TRUE;paraphrase
b;Turn on dark mode;Turn off dark mode;no;negation
;What is a mutex?;How long should an egg boil?;0;unrelated
"""


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def test_json_is_one_line_a_pair_and_the_table_goes_to_stderr(tmp_path):
    (tmp_path / "pairs.csv").write_text(PAIRS)
    result = run("judge", tmp_path / "pairs.csv", "--json")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert list(lines[0]) == ["id", "verdict", "probability", "reason"]
    assert [(line["id"], line["verdict"], line["reason"]) for line in lines] == [
        ("a", "equivalent", "model"),
        ("b", "not_equivalent", "negation"),
        (3, "not_equivalent", "below-retrieval-floor"),
    ]
    assert result.stderr.split("\nall")[1].split() == ["1/1", "100.0%", "(2.5-100.0)", "0/2", "0.0%", "(0.0-84.2)"]


def test_one_pair_is_explained():
    output = run("judge", "Trains from London to Paris", "Trains from Paris to London").stdout
    assert output.startswith("not_equivalent")
    assert "word-order: roles or directions are exchanged" in output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PAIRS + "d;x;y;maybe", "line 5: label is 'maybe'"),
        (PAIRS + "d;x;;true", "line 5: q_cached is missing"),
        ('{"q_new": ["x"], "q_cached": "y"}', "line 1: q_new must be text"),
        ("", "holds no pairs"),
    ],
)
def test_a_bad_row_is_named(tmp_path, content, message):
    (tmp_path / "pairs").write_text(content)
    with pytest.raises(InputError, match=message):
        run("judge", tmp_path / "pairs")


def test_calibrate_writes_a_judge_that_loads_and_never_overwrites_one(tmp_path):
    rows = [{"q_new": f"Is {number} prime?", "q_cached": "Is 99 prime?", "label": False} for number in range(30)]
    (tmp_path / "pairs.json").write_text(json.dumps(rows))
    command = ["calibrate", tmp_path / "pairs.json", "--out", tmp_path / "mine", "--max-wrong-rate"]
    with pytest.raises(InputError, match="too few pairs"):
        run(*command, 0.01)
    assert "0 of 30 unsafe pairs" in run(*command, 0.1).stdout
    assert Judge.load(tmp_path / "mine").threshold == 0.5
    with pytest.raises(InputError, match="never overwritten"):
        run(*command, 0.1)
