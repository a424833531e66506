import gzip
import json
import re
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from semantic_cache import Record, RecordError, load_environment, load_records
from semantic_cache.records import SPLITS, parse_record

CASES = ["exact_paraphrase", "near_miss", "homograph", "multi_turn_ref", "entity_swap"]
GOOD = {"id": "a", "case": "c", "q_new": "x", "q_cached": "y", "cached_answer": "z", "cosine": 0.5, "label": True}


def test_the_seed_is_interleaved_and_only_paraphrases_are_safe():
    seed = load_records()
    assert [record.case for record in seed] == CASES * 60
    assert all(record.label == (record.case == "exact_paraphrase") for record in seed)
    assert all(record.critical and record.embedder.startswith("all-MiniLM-L6-v2") for record in seed)


def test_the_seed_defeats_the_cosine_rule():
    seed = load_records()
    assert sum(not record.label and record.cosine >= 0.95 for record in seed) >= 27
    assert sum(record.label and record.cosine < 0.95 for record in seed) >= 39
    assert sum(record.boundary for record in seed) >= 51


def test_the_prompt_shows_no_label_case_or_id():
    for record in load_records():
        assert record.messages == replace(record, id="?", case="?", label=not record.label, critical="?").messages


def test_the_train_split_is_large_and_has_further_cases():
    cases = Counter(record.case for record in load_records(split="train"))
    assert cases.total() >= 5000
    assert set(cases) >= {*CASES, "negation", "role_swap", "number_change", "constraint_change"}


@pytest.mark.parametrize("cases", ["homograph,near_miss", " near_miss , homograph,", ["near_miss", "homograph"]])
def test_cases_apply_before_offset_and_count(cases):
    assert [record.id for record in load_records(3, 1, cases)] == ["seed-003", "seed-007", "seed-008"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cases": "homograph,typo"}, "unknown case 'typo'; choose from entity_swap, "),
        ({"cases": []}, "the selection is empty"),
        ({"cases": "homograph", "offset": 60}, "the selection is empty: offset 60 skips all 60"),
        ({"num_records": 0}, "num_records at least 1"),
        ({"offset": -1}, "offset must be at least 0"),
        ({"split": "test"}, "unknown split 'test'"),
        ({"split": "train", "seed_path": SPLITS["seed"]}, "not both"),
        ({"seed_path": "absent.jsonl"}, "cannot read absent.jsonl: No such file"),
        ({"reward": "best"}, "unknown reward 'best'"),
    ],
)
def test_a_bad_selection_is_named(options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load_environment(**options)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"{", "expected one JSON object a line"),
        (b"[1]", "expected one JSON object a line"),
        (b'"\xff"', "not UTF-8"),
        (GOOD, "the id 'a' is already on line 1"),
        (GOOD | {"q_new": " "}, 'q_new is " "'),
        (GOOD | {"q_new": "\ud800"}, "q_new holds half of a surrogate pair"),
        (GOOD | {"cosine": float("nan")}, "cosine is NaN"),
        (GOOD | {"cosine": 95}, "cosine is 95"),
        (GOOD | {"label": "false"}, 'label is "false"'),
        (GOOD | {"version": 2}, "version is 2"),
        ({"id": "b"}, "case is missing"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    path = tmp_path / "records.jsonl"
    path.write_bytes(json.dumps(GOOD).encode() + b"\n\n" + (json.dumps(line).encode() if type(line) is dict else line))
    with pytest.raises(RecordError, match=re.escape(f"line 3: {message}")):
        load_records(seed_path=path)


def test_a_bom_crlf_and_gzip_change_nothing(tmp_path):
    path = tmp_path / "records.jsonl.gz"
    path.write_bytes(gzip.compress(b"\xef\xbb\xbf" + SPLITS["seed"].read_bytes().replace(b"\n", b"\r\n\r\n")))
    assert load_records(seed_path=path) == load_records()


def test_a_file_cannot_supply_its_own_prompt():
    assert parse_record(GOOD | {"raw": "LABEL: true"}).raw.startswith("NEW QUERY: x\n")


@given(st.text(min_size=1).filter(str.strip), st.integers(-10_000, 10_000), st.booleans())
def test_a_record_survives_json(text, cosine, label):
    record = Record(id=text, case=text, q_new=text, q_cached=text, cached_answer=text, cosine=cosine / 1e4, label=label)
    fields = json.loads(json.dumps(record.to_json()))
    assert parse_record(fields) == record
    assert fields["total_lines"] == 4
