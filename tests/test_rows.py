import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truehit.errors import InputError
from truehit.rows import read_rows

ROWS = [{"q_new": "Café, or tea?", "label": "true"}, {"q_new": 'Say "hi"\ntwice', "label": "false"}]
TABLE = 'q_new,label\n"Café, or tea?",true\n"Say ""hi""\ntwice",false\n'


def read(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_rows(path, columns=["q_new"]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\n\n".join(map(json.dumps, ROWS))),
        ("lines.json", "\n".join(map(json.dumps, ROWS))),
        ("a.json", json.dumps(ROWS)),
        ("a.json", "\ufeff\n" + json.dumps(ROWS, indent=2)),
        ("a.jsonl.gz", gzip.compress("\r\n".join(map(json.dumps, ROWS)).encode())),
        ("a.csv", TABLE),
        ("A.CSV", "\ufeff" + TABLE.replace("\n", "\r\n")),
        ("a.csv", "Pairs, exported\n\n" + TABLE.replace("q_new,label", "Q New, LABEL") + ",\n"),
        ("a.csv", 'sep=;\nq_new;label\nCafé, or tea?;true\n"Say ""hi""\ntwice";false'),
        ("a.txt", 'q_new\tlabel\t\nCafé, or tea?\ttrue\t\n"Say ""hi""\ntwice"\tfalse\t'),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name, content):
    assert [row.fields for row in read(tmp_path, name, content)] == ROWS


def test_a_row_knows_the_line_it_starts_on(tmp_path):
    rows = read(tmp_path, "a.csv", "title\n" + TABLE + "\nlast,true")
    assert [row.place.rpartition(" ")[2] for row in rows] == ["3", "4", "7"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"q_new": "a"}\n\n{"q_new": \n', "line 3: not valid JSON"),
        ("a.json", '\n[\n{"q_new": "a"},\n{oops}]', "line 4: not valid JSON"),
        ("a.json", '[{"q_new": "a"}, 3]', "item 2: expected a JSON object"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.csv", "question,label\na,true", "header has the columns q_new"),
        ("a.csv", "q_new,label\na, b,true", "line 2: more cells than columns"),
        ("a.csv", 'q_new,label\na,true\n"b,true\nc,false', "line 3: a quotation mark"),
        ("a.csv", "q_new,Q_NEW\na,b", "q_new appears twice"),
        ("a.csv", TABLE.encode("utf-16"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(TABLE.encode())[:-9], "not a whole gzip file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        list(read_rows(tmp_path / "absent.csv"))


@given(st.lists(st.text('ab ,;"\n\té', min_size=1).map(lambda text: f"x{text}"), max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, texts, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([["q_new", "n"], *([text, "1"] for text in texts)])
    rows = read(tmp_path_factory.getbasetemp(), "written.csv", table.getvalue())
    assert [row.fields["q_new"] for row in rows] == texts


@pytest.mark.parametrize(("name", "opening"), [("log.txt", ""), ("log.jsonl", "[INFO] started\n")])
def test_json_lines_are_read_under_a_text_name_or_after_a_log_line(tmp_path, name, opening):
    (path := tmp_path / name).write_text(opening + '{"prompt": "Hi"}\n')
    skipped = []
    assert [row.fields for row in read_rows(path, bare=["prompt"], skip=skipped.append)] == [{"prompt": "Hi"}]
    assert len(skipped) == bool(opening)
