import csv
import gzip
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.compact.conversations import FILE, conversation
from tests.support.provider import frames_for, reply_for, request_for
from tests.support.proxy import NEAR_MISS, PARAPHRASE, Q
from truehit.cli import app
from truehit.errors import InputError
from truehit.proxy.settings import Settings
from truehit.workflows.replay.run import replay_files
from truehit.workflows.replay.traffic import Traffic

PRICE = {"input": 10, "cached_input": 1, "cache_write": 12.5, "output": 100}
MANUAL = "Follow the manual closely. " * 400


def jsonl(*rows):
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)


def logged(protocol, question, **fields):
    return {"request": request_for(protocol, question), "response": reply_for(protocol, "Like so."), **fields}


@pytest.fixture
def replay(tmp_path):
    def run(content, name="log.jsonl", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        prices = dict.fromkeys(("gpt-5", "claude-sonnet-4-5"), PRICE)
        chosen = Settings.parse({"semantic": False, "prices": prices, **options})
        return replay_files(path, chosen, Traffic("gpt-5", 200))

    return run


def test_a_repeat_saves_what_the_log_says_it_cost(replay, protocol):
    report = replay(jsonl(logged(protocol, Q), logged(protocol, Q), logged(protocol, NEAR_MISS)))
    saved, each = report.saved["exact"], (60 * 10 + 40 * 1 + 20 * 100) / 1e6
    assert (saved.requests, saved.input_tokens, saved.cached_input_tokens, saved.output_tokens) == (1, 100, 40, 20)
    assert [saved.cost, report.with_truehit.cost, report.without_truehit.cost] == pytest.approx(
        [each, 2 * each, 3 * each]
    )
    assert report.estimated_requests == 0


@pytest.mark.parametrize(
    "form", ["stream", "kept alive", "wrapped stream", "events", "wrapped", "text", "json", "none"]
)
def test_each_form_of_a_logged_response_can_be_served(replay, protocol, form):
    request, reply = logged(protocol, Q).values()
    stream = b"".join(frames_for(protocol, reply)).decode()
    response = {
        "stream": stream,
        "kept alive": f": keep-alive\n\n{stream}",
        "wrapped stream": {"status": 200, "body": stream},
        "events": [json.loads(line[5:]) for line in stream.split("\n") if line.startswith("data: {")],
        "wrapped": {"status": 200, "body": reply},
        "text": "Like so.",
        "json": '{"body": {"steps": 2}}',
        "none": None,
    }[form]
    row = {"request": {"body": json.dumps(request)} if form == "wrapped" else request, "response": response}
    report = replay(jsonl(row, row))
    assert (report.saved["exact"].requests, report.bad_rows) == (1, 0)
    assert report.estimated_requests == (2 if form in ("text", "json", "none") else 0)


def test_the_fields_of_the_log_are_not_part_of_a_flat_request(replay, protocol):
    request, reply = logged(protocol, Q).values()
    rows = [{"id": n, "latency_ms": 300 + n, **request, "response": reply} for n in range(3)]
    assert replay(jsonl(*rows, {**rows[0], "top_p": 0.5})).saved["exact"].requests == 2


def test_a_failed_request_costs_nothing_and_is_never_served(replay):
    failed = logged("chat", Q, response={"status_code": 502, "body": "Bad gateway"})
    report = replay(jsonl(failed, logged("chat", Q)))
    assert (report.without_truehit.input_tokens, report.saved["exact"].requests) == (100, 0)


def test_messages_with_a_response_are_one_request(replay):
    said = [{"role": role, "content": Q} for role in ("user", "assistant", "user")]
    report = replay(jsonl({"messages": said, "response": reply_for("chat", "Like so.")}))
    assert (report.without_truehit.requests, report.without_truehit.input_tokens) == (1, 100)


def test_a_chat_stream_from_a_claude_model_is_read(replay):
    stream = b"".join(frames_for("chat", reply_for("chat", "Like so."))).decode()
    row = {"request": request_for("chat", Q, model="claude-sonnet-4-5"), "response": stream}
    assert replay(jsonl(row, row)).saved["exact"].input_tokens == 100


def test_a_table_can_hold_requests(replay):
    table = io.StringIO()
    csv.writer(table).writerows([["Request", "Response"], *[[*map(json.dumps, logged("chat", Q).values())]] * 2])
    assert replay(table.getvalue(), "log.csv").saved["exact"].input_tokens == 100


def test_batch_requests_are_read_and_a_lone_result_is_explained(replay, capsys):
    openai = {"method": "POST", "url": "/v1/chat/completions", "body": request_for("chat", Q)}
    anthropic = {"params": request_for("messages", Q)}
    result = {"response": {"status_code": 200, "body": reply_for("chat", "Like so.")}, "error": None}
    rows = [{"custom_id": str(n), **row} for n, row in enumerate([openai, openai, anthropic, anthropic, result])]
    assert replay(jsonl(*rows)).saved["exact"].requests == 2
    assert "line 5: a batch result has no request" in capsys.readouterr().err


def test_prompts_of_other_users_or_under_other_instructions_are_no_hits(replay):
    rows = [{"prompt": Q, **more} for more in ({}, {"user_id": 7}, {"system": "Answer in French."}, {"user_id": 7})]
    assert replay(jsonl(*rows)).saved["exact"].requests == 1


@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_a_timestamp_may_count_fractions_of_a_second(replay, per_second):
    rows = [logged("chat", Q, timestamp=(1_772_000_000 + hours * 3600) * per_second) for hours in (0, 1, 30)]
    assert replay(jsonl(*rows)).saved["exact"].requests == 1


def test_a_date_in_a_cell_is_not_taken_for_seconds(replay, capsys):
    report = replay(f"timestamp,prompt\n20260301 ,{Q}\n20260305,{Q}\n46087.4166666667,{Q}\n", "log.csv")
    assert (report.without_truehit.requests, report.saved["exact"].requests) == (2, 0)
    assert "line 4: the timestamp '46087.4166666667' is neither" in capsys.readouterr().err


def test_a_conversation_with_tool_blocks_is_compacted(replay):
    turns = ("cat a", FILE), ("ls", "a"), ("cat a", FILE), ("ls", "a")
    report = replay(jsonl({"messages": conversation("messages", *turns)["messages"]}), compact="lossless")
    assert (report.without_truehit.requests, report.saved["compaction"].requests) == (4, 1)


def test_stray_files_in_a_folder_are_not_taken_for_prompts(tmp_path, capsys):
    (tmp_path / ".venv").mkdir()
    for name in ("log.jsonl", "README.txt", "log.jsonl.1", ".venv/old.jsonl"):
        (tmp_path / name).write_text(jsonl(logged("chat", Q)))
    report = replay_files(tmp_path, Settings.parse({"semantic": False}), Traffic("gpt-5", 200))
    assert report.without_truehit.requests == 1
    assert "Files not read: 2, such as" in capsys.readouterr().err


def test_the_cache_keeps_its_rules(replay):
    cut = logged("chat", Q, response=reply_for("chat", "Like", stop="length"))
    sampled = logged("chat", Q, request=request_for("chat", Q, temperature=1))
    users = [logged("chat", Q, request=request_for("chat", Q, user=user)) for user in "ab"]
    report = replay(jsonl(cut, cut, sampled, sampled, *users))
    assert report.saved["exact"].requests == 0
    assert report.reasons["temperature"] == 2


def test_entries_expire_by_the_clock_of_the_log(replay):
    times = ("2026-03-01T00:00:00Z", "2026-03-01T23:00:00Z", "2026-03-02T01:00:00Z", "2026-03-02T02:00:00Z")
    rows = jsonl(*(logged("chat", Q, timestamp=time) for time in times))
    assert replay(rows).saved["exact"].requests == 2
    assert replay(rows, ttl="7d").saved["exact"].requests == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("prompts.txt", f"\ufeff[urgent] help, please\r\n{Q}\r\n\r\n{Q}"),
        ("prompts.csv", f"Export\nID;Question\n1;help\n2;{Q}\n3;{Q}\n"),
        ("prompts.json", json.dumps(["help", Q, Q], indent=1)),
        ("prompts.jsonl", jsonl({"prompt": "help"}, {"text": Q, "messages": "", "answer": "Yes."}, json.dumps(Q))),
        ("prompts.txt.gz", gzip.compress(f"help\n{Q}\n{Q}\n".encode())),
    ],
    ids=lambda value: value[:14] if value[:7] == "prompts" else "",
)
def test_a_list_of_prompts_is_estimated(replay, name, content):
    report = replay(content, name)
    assert (report.without_truehit.requests, report.saved["exact"].requests, report.estimated_requests) == (3, 1, 3)


def test_a_trajectory_is_billed_turn_by_turn_and_the_stages_add_up(replay):
    def step(command, output):
        call = {"function_name": "bash", "arguments": {"command": command}}
        return {"source": "agent", "tool_calls": [call], "observation": {"results": [{"content": output}]}}

    steps = [{"source": "user", "message": MANUAL}, step("cat a", FILE), step("ls", "a"), step("cat a", FILE)]
    run = {"agent": {"model_name": "openai/gpt-5"}, "steps": [*steps, {"source": "agent", "message": "Done."}]}
    report = replay(json.dumps({"trajectory": run}, indent=2), "run.json", compact="lossless")
    assert (report.without_truehit.requests, report.saved["compaction"].requests) == (4, 1)
    assert report.saved["compaction"].input_tokens == pytest.approx(len(FILE) / 4, rel=0.15)
    assert report.without_truehit.cached_input_tokens > 0.65 * report.without_truehit.input_tokens
    saved = sum(bill.cost for bill in report.saved.values())
    assert report.without_truehit.cost - saved == pytest.approx(report.with_truehit.cost)


@pytest.mark.parametrize(("seconds_apart", "pays"), [(10, True), (3600, False)])
def test_breakpoints_save_on_busy_traffic_and_cost_on_sparse_traffic(replay, seconds_apart, pays):
    rows = [
        {"request": request_for("messages", f"Part {n}", system=MANUAL), "timestamp": 10**9 + n * seconds_apart}
        for n in range(5)
    ]
    saved = replay(jsonl(*rows), warm_prefixes=True).saved["prefix_cache"]
    assert saved.cost > 0 if pays else saved.cost < 0
    assert replay(jsonl(*rows)).saved["prefix_cache"].cost == 0


def test_bad_rows_are_named_and_the_rest_runs(replay, capsys):
    good = logged("chat", Q)
    bad = ["oops", "[1]", {"other": 1}, {"request": {"model": "gpt-5"}}, {**good, "timestamp": "noon"}, '"\\ud800"']
    bad.append({**good, "response": {"text": "Like so."}})
    report = replay(jsonl(*bad, good).encode() + b"\xff\n" + jsonl(good).encode())
    assert (report.bad_rows, report.without_truehit.requests, report.saved["exact"].requests) == (8, 2, 1)
    errors = capsys.readouterr().err
    assert all(f"log.jsonl, line {number}" in errors for number in (1, 2, 3, 4, 5, 6, 7, 9))


def test_a_file_with_no_usable_row_is_an_error(replay):
    with pytest.raises(InputError, match="nothing to replay"):
        replay("oops\n")


NAMES = "request response body model messages input role content steps trajectory agent source prompt timestamp url"
anything = st.recursive(
    st.none() | st.integers(-1, 1) | st.sampled_from(["user", "assistant", "gpt-5", "data: {}", "{", "1.5"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(NAMES.split()), anything), min_size=15, max_size=15))
def test_no_row_stops_a_replay(replay, changes):
    good = logged("messages", Q)
    rows = [
        row
        for name, value in changes
        for row in ({name: value}, {**good, name: value}, {**good, "request": {**good["request"], name: value}})
    ]
    assert replay(jsonl(*rows, good), compact="noise", warm_prefixes=True).without_truehit.requests


def test_the_command_lists_semantic_hits_and_leaves_the_real_store_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUEHIT_DATA_DIR", str(tmp_path / "real"))
    logs, hits = tmp_path / "logs", tmp_path / "hits.jsonl"
    logs.mkdir()
    (logs / "1.jsonl").write_text(jsonl(logged("chat", Q)))
    (logs / "2.jsonl").write_text(jsonl(logged("chat", PARAPHRASE), logged("chat", NEAR_MISS)))
    shown = CliRunner().invoke(app, ["replay", str(logs), "--hits", str(hits)], catch_exceptions=False).stdout
    hit = json.loads(hits.read_text())
    assert (hit["q_new"], hit["q_cached"], hit["recorded_answer"]) == (PARAPHRASE, Q, "Like so.")
    assert PARAPHRASE in shown and "would save ~120 tokens (33.3%)" in shown
    assert not (tmp_path / "real").exists()
