import hashlib
import json
import re
from dataclasses import replace

import pytest
from semantic_cache import load_records
from semantic_cache.records import SPLITS
from typer.testing import CliRunner

from tests.environment.server import serving
from truehit.cli import app
from truehit.errors import TruehitError
from truehit.judge.training.groups import read_groups
from truehit.workflows.dataset.train_split import train_drafts


def dataset(*arguments, env=None):
    result = CliRunner().invoke(app, ["dataset", *map(str, arguments)], env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def words(queries):
    return {" ".join(re.findall(r"\w+", query.casefold())) for query in queries}


def queries_of(records):
    return words(query for record in records for query in (record.q_new, record.q_cached))


def test_the_seed_shares_no_query_with_the_corpus_or_the_train_split():
    seed = queries_of(load_records())
    shared = [group.id for group in read_groups() if seed & words([*group.same, *(near.query for near in group.near)])]
    assert not shared, f"the seed is frozen, so remove these groups from the corpus: {shared}"
    assert not seed & queries_of(load_records(split="train"))


def test_the_seed_is_frozen():
    pairs = [
        (record.id, record.q_new, record.q_cached, record.cached_answer, record.label) for record in load_records()
    ]
    assert hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:16] == "ce716ac6daae2e3b"


def test_the_train_split_is_what_the_corpus_gives():
    bundled = [replace(record, cosine=0.0, embedder="") for record in load_records(split="train")]
    is_current = bundled == train_drafts()
    assert is_current, f"the corpus has changed; run: truehit dataset train -o {SPLITS['train']}"
    assert {record.id.partition("#")[0] for record in bundled} <= {group.id for group in read_groups("train")}


def test_the_seed_rebuilds_with_the_same_cosines(tmp_path):
    assert "records: 300" in dataset("seed", "-o", tmp_path / "seed.jsonl")
    rebuilt = load_records(seed_path=tmp_path / "seed.jsonl")
    # Another processor may round the model's arithmetic differently.
    assert [record.cosine for record in rebuilt] == pytest.approx([r.cosine for r in load_records()], abs=2e-3)


@pytest.mark.parametrize("split", SPLITS)
def test_bundled_files_are_valid(split):
    assert "embedder: all-MiniLM-L6-v2" in dataset("validate", SPLITS[split])


def test_pairs_become_the_same_bytes_through_a_remote_embedder(tmp_path):
    vectors = {"north": [0, 2], "north-east": [3, 4], "two\nlines": [1, 0]}
    pairs = tmp_path / "pairs.csv"
    pairs.write_text('Q_new;Q_cached;Label;Cached answer\nnorth;north-east;no;Up\n"two\nlines";north-east;yes;\n')

    def embed(request):
        return 200, {"data": [{"index": at, "embedding": vectors[text]} for at, text in enumerate(request["input"])]}

    for name in ("one.jsonl.gz", "two.jsonl.gz"):
        with serving(embed) as server:
            remote = ["--embedder-url", server.url, "--embedder-model", "compass"]
            dataset("pairs", pairs, "-o", tmp_path / name, *remote, env={"TRUEHIT_EMBEDDER_KEY": "secret"})
    assert server.requests[0]["authorization"] == "Bearer secret"
    assert (tmp_path / "one.jsonl.gz").read_bytes() == (tmp_path / "two.jsonl.gz").read_bytes()
    assert "records: 2" in dataset("validate", tmp_path / "one.jsonl.gz")
    records = load_records(seed_path=tmp_path / "one.jsonl.gz")
    assert [(r.id, r.case, r.cosine, r.label, r.cached_answer, r.embedder) for r in records] == [
        ("1", "unsafe", 0.8, False, "Up", "compass"),
        ("2", "safe", 0.6, True, "", "compass"),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "holds no pairs"),
        ("1,a,b,maybe", "line 2: label is 'maybe'"),
        ("1,a,b,yes\n1,c,d,no", "pair 2 repeats the id '1'"),
        (f"7,a,{'word ' * 2000},yes", "pair 7: the embedder cannot read q_cached to its end"),
    ],
    ids=["empty", "label", "id", "long"],
)
def test_bad_pairs_leave_the_output_as_it_was(tmp_path, rows, message):
    (tmp_path / "pairs.csv").write_text(f"id,q_new,q_cached,label\n{rows}\n")
    (tmp_path / "out.jsonl").write_text("earlier")
    with pytest.raises(TruehitError, match=message):
        dataset("pairs", tmp_path / "pairs.csv", "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == "earlier"


def test_validate_names_every_line_at_fault(tmp_path):
    lines = [record.to_json() for record in load_records(5)]
    lines[1]["q_new"] = "edited by hand"
    lines[3]["boundary"] = not lines[3]["boundary"]
    del lines[4]["label"]
    (tmp_path / "bad.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(
        TruehitError, match=r"3 of 5 .*\n.*line 2: raw .*\n.*line 4: boundary .*\n.*line 5: label is miss"
    ):
        dataset("validate", tmp_path / "bad.jsonl")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("seed", "needs -o FILE"),
        ("seed out.jsonl", "reads no FILE"),
        ("validate", "needs a FILE"),
        ("pairs a.csv -o a.csv", "would overwrite"),
        ("seed -o absent/out.jsonl", "a folder that exists"),
        ("seed -o out.jsonl --embedder-model m", "go together"),
    ],
)
def test_misuse_is_named(arguments, message):
    with pytest.raises(TruehitError, match=message):
        dataset(*arguments.split())
