import json
from collections import Counter
from statistics import stdev

import pytest
from semantic_cache import Record, load_records
from typer.testing import CliRunner

from tests.environment.server import completion, serving
from truehit.cli import app
from truehit.errors import TruehitError
from truehit.judge.llm import LlmJudge
from truehit.workflows.eval.scores import Estimate, estimate

REFUSED = 400, {"error": {"message": "no such model"}}


def run(*arguments, env=None):
    return CliRunner().invoke(app, ["eval", *map(str, arguments)], env=env)


def judges(*arguments, env=None):
    result = run(*arguments, "--json", env=env)
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)["judges"]


def model(server):
    return "-m", "mock", "-b", server.url, "--baselines", ""


def write_records(path, *rows):
    records = [
        Record(id=str(number), case=case, q_new=new, q_cached=cached, cached_answer="-", cosine=cosine, label=label)
        for number, (case, new, cached, cosine, label) in enumerate(rows)
    ]
    path.write_text("\n".join(json.dumps(record.to_json()) for record in records))
    return path


def test_baselines(tmp_path):
    path = write_records(
        tmp_path / "records.jsonl",
        ("same", "Hi, what is a glacier?", "What is a glacier?", 0.94, True),
        ("other", "What is 12 times 12?", "What is 13 times 13?", 0.95, False),
        ("other", "What is a glacier?", "How do I boil an egg?", 0.1, False),
    )
    scored = judges("--seed-path", path)
    assert {name: (judge["reward"]["mean"] * 3, judge["wrong_serves"]) for name, judge in scored.items()} == {
        "cosine": (0.5, 1),
        "refuse": (1.5, 0),
        "serve": (1.0, 2),
        "perfect": (2.5, 0),
        "local": (2.5, 0),
    }
    assert scored["cosine"]["missed_hits"] == 1
    assert scored["refuse"]["share_of_perfect"] == 0.6
    assert scored["refuse"]["cases"]["other"]["reward"] == {"mean": 0.75, "standard_error": 0.25}


def test_failed_calls_are_apart_from_wrong_answers(tmp_path):
    path = write_records(tmp_path / "records.jsonl", ("c", "one", "q", 0.5, False), ("c", "two", "q", 0.5, False))
    replies = {
        "one": [completion("not_equivalent"), completion("equivalent"), completion("Well,", "length"), REFUSED],
        "two": [completion("not_equivalent")] * 4,
    }
    with serving(lambda request: replies[request["messages"][1]["content"].split()[2]].pop()) as server:
        saved = tmp_path / "saved.jsonl"
        judge = judges(*model(server), "--seed-path", path, "-r", 4, "--price", 2, 10, "--save", saved)["mock"]
    counts = [judge[name] for name in ("scored", "failed_calls", "wrong_serves", "unparseable", "cut_off")]
    assert counts == [7, 1, 1, 1, 1]
    assert judge["reward"]["mean"] == pytest.approx(2.5 / 7)
    assert {k: value["mean"] for k, value in judge["pass_at_k"].items()} == pytest.approx(
        {"1": 2 / 3, "2": 5 / 6, "4": 1}
    )
    assert {k: value["mean"] for k, value in judge["pass_all_at_k"].items()} == pytest.approx(
        {"1": 2 / 3, "2": 0.5, "4": 1}
    )
    assert (judge["tokens"]["input_tokens"], judge["tokens"]["output_tokens"]) == (700, 35)
    assert judge["cost"] == pytest.approx((700 * 2 + 35 * 10) / 1e6)
    assert "no such model" in next(iter(judge["errors"]))
    assert Counter(json.loads(line).get("reward") for line in saved.read_text().splitlines()) == {0.5: 5, 0: 2, None: 1}


def test_a_model_that_never_answers_stops_early_and_fails():
    with serving(lambda _: REFUSED) as server:
        result = run(*model(server), "--json")
    judge = json.loads(result.stdout)["judges"]["mock"]
    assert (judge["failed_calls"], judge["reward"]["mean"], judge["wrong_serves"]) == (300, None, 0)
    assert len(server.requests) < 50
    assert "every call to mock failed" in str(result.exception)


async def test_the_proxy_asks_what_the_evaluation_asks():
    (record,) = load_records(1)
    with serving(lambda _: completion("equivalent")) as server:
        assert judges(*model(server), "-n", 1)["mock"]["cost"] is None
        judge = LlmJudge("mock", server.url)
        await judge.judge(record.q_new, record.q_cached, record.cached_answer, record.cosine)
        await judge.aclose()
    assert server.requests[0] == server.requests[1]
    assert server.requests[0]["messages"] == record.messages


def test_sampling_and_key_reach_the_server():
    with serving(lambda _: completion("equivalent")) as server:
        judges(*model(server), "-n", 1, "--temperature", 0, "--max-tokens", 9, "-k", "MY_KEY", env={"MY_KEY": "secret"})
    (request,) = server.requests
    assert (request["temperature"], request["max_tokens"], request["authorization"]) == (0, 9, "Bearer secret")


def test_the_table_shows_case_names_as_text(tmp_path):
    path = write_records(tmp_path / "records.jsonl", ("[/bold]:smile:", "a", "b", 0.95, False))
    lines = run("--seed-path", path, "--baselines", "serve,perfect", "-r", 2).stdout.splitlines()
    rows = [" ".join(line.split()) for line in lines]
    assert {"reward 0.000 1.000", "wrong serves 2 0", "pass_all@2 0.000 1.000"} < set(rows)
    assert "[/bold]:smile: 0.000 (2) 1.000 (0)" in rows


def test_repeats_and_siblings_do_not_shrink_the_standard_error():
    values = [0.0, 0.5, 1.0, 1.0]
    expected = pytest.approx(stdev(values) / 2)
    assert estimate((str(at), value) for at, value in enumerate(values)).standard_error == expected
    assert (
        estimate((f"{at}#{n}", value) for at, value in enumerate(values) for n in range(5)).standard_error == expected
    )
    assert estimate([("a", 1.0), ("a", 0.0)]) == Estimate(0.5, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--cases typo", "unknown case 'typo'"),
        ("--offset 300", "the selection is empty"),
        ("--baselines oracle", "unknown baseline 'oracle'"),
        ("--baselines ,", "nothing to score"),
        ("-b http://127.0.0.1/v1", "needs a model"),
        ("-m mock -k UNSET_VARIABLE", "the name of an environment variable"),
    ],
)
def test_misuse_is_named(arguments, message):
    error = run(*arguments.split()).exception
    assert isinstance(error, TruehitError)
    assert message in str(error)
