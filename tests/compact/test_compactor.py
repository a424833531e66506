import copy
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.compact.conversations import FILE, conversation, history, outputs
from tests.support.provider import PATHS
from truehit.compact import Compactor, compact_text, expand
from truehit.errors import InputError
from truehit.wire import CHAT, MESSAGES, PROTOCOLS, RESPONSES

READ, OTHER = ("cat app.py", FILE), ("ls", "app.py\n")
REFERENCE = "[same as lines 1-35 of the result 2 back: def handler_0(request): ... status=211)]\n\n"


def compacted(protocol, *turns, level="lossless", **fields):
    return outputs(Compactor(level).compact(PROTOCOLS[protocol], conversation(protocol, *turns, **fields))[0])


def test_a_file_read_again_becomes_a_reference_and_nothing_else_changes(protocol):
    body = conversation(protocol, READ, OTHER, READ)
    before = copy.deepcopy(body)
    new, removed = Compactor("lossless").compact(PROTOCOLS[protocol], body)
    assert json.dumps(new) == json.dumps(conversation(protocol, READ, OTHER, (READ[0], REFERENCE)))
    assert removed == len(FILE) - len(REFERENCE)
    assert body == before


def test_a_body_with_nothing_to_remove_is_returned_as_it_is(protocol):
    body = conversation(protocol, READ, OTHER)
    new, removed = Compactor("noise").compact(PROTOCOLS[protocol], body)
    assert new is body and removed == 0


def test_a_changed_line_is_shown_between_two_references():
    edited = FILE.replace("status=205", "status=500")
    lines = compacted("chat", READ, ("cat ./app.py", edited))[1].splitlines()
    assert lines[0].startswith("[same as lines 1-16 of the result 1 back")
    assert lines[1] == "    return respond(request, status=500)"
    assert lines[3].startswith("[same as lines 19-35 of the result 1 back")


def test_an_exit_status_stays_in_view():
    run = ("python app.py", f"Wall time: 1 second\nProcess exited with code 1\n{FILE}")
    assert "\nProcess exited with code 1\n[same as lines 3-37" in compacted("responses", run, OTHER, run)[2]


def test_a_reference_points_at_text_and_never_at_another_reference():
    assert "of the result 4 back" in compacted("chat", READ, OTHER, READ, OTHER, READ)[4]


def test_a_file_that_the_agent_wrote_refers_to_its_call(protocol):
    shown = compacted(protocol, (f"cat > app.py <<EOF\n{FILE}EOF", ""), READ)
    assert shown[1].startswith("[same as lines 2-36 of the call 2 back")


def test_output_inside_json_stays_json_and_keeps_its_spelling(protocol):
    first = json.dumps({"returncode": 0, "output": FILE}, indent=2)
    again = json.dumps({"returncode": 1, "output": f"\x1b[31mboom\x1b[0m\né C:\\new\n{FILE}"}, indent=2)
    shown = compacted(protocol, ("a", first), OTHER, ("b", again))
    assert shown[0] == first
    assert shown[2] == json.dumps({"returncode": 1, "output": f"boom\né C:\\new\n{REFERENCE}"}, indent=2)


def test_noise_drops_needless_escapes_from_output_but_not_from_a_json_file():
    assert compact_text('{"output": "a \\u003c b"}', "noise") == '{"output": "a < b"}'
    assert compact_text('{"output": "a \\u003c b"}', "lossless") == '{"output": "a \\u003c b"}'
    assert compact_text('{"template": "a \\u003c b\\n"}', "noise") == '{"template": "a \\u003c b\\n"}'


def test_text_parts_are_compacted_and_images_are_not():
    image = {"type": "image", "source": {"type": "base64", "data": FILE}}
    parts = [{"type": "text", "text": FILE, "cache_control": {"type": "ephemeral"}}, image]
    assert compacted("messages", READ, OTHER, ("view", parts))[2] == [{**parts[0], "text": REFERENCE}, image]


def test_shell_call_output_is_compacted():
    output = {"stdout": "\x1b[1mok\x1b[0m", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    body = {"input": [{"type": "shell_call_output", "call_id": "1", "output": [output]}]}
    assert Compactor("lossless").compact(RESPONSES, body)[0]["input"][0]["output"] == [{**output, "stdout": "ok"}]


def test_asking_again_at_once_gets_the_full_text(protocol):
    assert compacted(protocol, READ, OTHER, READ, READ)[2:] == [REFERENCE, FILE]


def test_a_file_read_after_a_failed_edit_is_shown_in_full(protocol):
    failure = ("edit", "<tool_use_error>String to replace not found in file.</tool_use_error>")
    assert compacted(protocol, READ, failure, READ)[2] == FILE


def test_text_returns_when_the_client_clears_the_result_referred_to(protocol):
    compactor, wire = Compactor("lossless"), PROTOCOLS[protocol]
    start = (OTHER, READ, OTHER, READ)
    assert outputs(compactor.compact(wire, conversation(protocol, *start))[0])[3] == REFERENCE
    cleared = conversation(protocol, OTHER, (READ[0], "[cleared]"), OTHER, READ)
    assert outputs(compactor.compact(wire, cleared)[0])[3] == FILE


@pytest.mark.parametrize(
    ("protocol", "fields", "expected"),
    [
        ("messages", {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}, FILE),
        ("messages", {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}}, REFERENCE),
        ("responses", {"context_management": [{"type": "compaction"}]}, FILE),
        ("responses", {"truncation": "auto"}, FILE),
        ("responses", {"previous_response_id": "resp_1"}, FILE),
    ],
)
def test_no_reference_leaves_its_result_where_the_provider_may_drop_history(protocol, fields, expected):
    assert compacted(protocol, READ, OTHER, READ, **fields)[2] == expected


def test_no_reference_crosses_a_summary():
    body = conversation("messages", READ, OTHER, READ)
    history(body)[3]["content"].insert(0, {"type": "compaction", "content": "So far..."})
    assert Compactor("lossless").compact(MESSAGES, body)[0] is body


def test_text_that_looks_like_a_reference_is_announced_and_left_whole():
    shown = compacted("chat", READ, OTHER, ("cat notes", REFERENCE + FILE))[2]
    assert shown == f"[verbatim: the bracketed lines below are the tool's own]\n{REFERENCE}{FILE}"


@pytest.mark.parametrize("text", ["a\x1b[5Cb", "\x1b[0m", "a\r\nb\r\n", "50%\r100%\n"])
def test_codes_that_carry_layout_stay(text):
    assert compact_text(text, "lossless") == text


def test_colour_stays_where_it_is_the_diff():
    words = "\x1b[31mold\x1b[m\x1b[32mnew\x1b[m"
    assert compacted("chat", ("git diff --color-words", words)) == [words]
    piped = f"\x1b[36m@@ -1 +1 @@\x1b[m\n{words}"
    assert compact_text(piped, "lossless") == piped


def test_control_codes_in_a_file_are_its_content():
    script = 'RED="\x1b[31m"\nRESET="\x1b[0m"\n'
    assert compacted("chat", ("cat colours.sh", script)) == [script]


def test_a_run_of_one_line_is_counted():
    assert compact_text("retrying\n" * 50 + "done", "lossless") == "retrying\n[previous line 49 more times]\ndone"


LOOK_ALIKES = [
    REFERENCE.strip(),
    "[previous line 3 more times]",
    "[verbatim: the bracketed lines below are the tool's own]",
]
INSTALL = "\n".join(f"Collecting package-number-{n}" for n in range(6))
PIECES = [FILE[:330], FILE[200:], "x\n" * 60, "", "\r", '"quoted" \\n \\', "é\u2028" * 70, '["a\\nb"]', INSTALL]
texts = st.lists(st.sampled_from(PIECES * 3 + LOOK_ALIKES) | st.text('ab \n\\"{}[]:', max_size=8), max_size=5)
texts = texts.map("\n".join)
wrapped = st.builds(lambda a, b, name: json.dumps({"stdout": a, name: [b]}), texts, texts, st.sampled_from("ab"))
commands = st.sampled_from(["cat a", "pip install b", f"tee <<EOF\n{FILE}EOF"])
turns = st.lists(st.tuples(commands, texts | wrapped | st.just("old_str was not found")), min_size=1, max_size=7)
protocols, levels = st.sampled_from(list(PROTOCOLS)), st.sampled_from(["lossless", "noise"])


def value_of(output):
    return json.loads(output) if output.startswith('{"stdout"') else output


@given(protocols, turns, st.booleans())
def test_lossless_output_expands_to_the_original(protocol, turns, linked):
    body = conversation(protocol, *turns, truncation="disabled" if linked else "auto")
    new, _ = Compactor("lossless").compact(PROTOCOLS[protocol], body)
    assert [*map(value_of, outputs(expand(PROTOCOLS[protocol], new)))] == [*map(value_of, outputs(body))]


@given(protocols, levels, turns)
def test_each_turn_extends_the_one_before_across_restarts(protocol, level, turns):
    final = compacted(protocol, *turns, level=level)
    for length in range(len(turns)):
        assert compacted(protocol, *turns[:length], level=level) == final[:length]


@given(protocols, levels, turns, st.lists(st.tuples(st.integers(0, 7), turns), max_size=4))
def test_what_was_compacted_before_never_matters(protocol, level, trunk, branches):
    compactor = Compactor(level)
    for kept, branch in branches:
        body = conversation(protocol, READ, *trunk[:kept], *branch)
        assert compactor.compact(PROTOCOLS[protocol], body) == Compactor(level).compact(PROTOCOLS[protocol], body)


NAMES = "messages input content output type role tool_calls function text tool_use_id context_management edits"
WORDS = ["tool", "tool_result", "tool_use", "function_call", "function_call_output", "compaction", FILE]
anything = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=4),
)


@given(protocols, anything, anything)
def test_a_misshapen_request_is_no_error(protocol, items, management):
    body = {"messages": items, "input": items, "context_management": management}
    assert Compactor("noise").compact(PROTOCOLS[protocol], body)[0].keys() == body.keys()


def test_memory_is_bounded():
    compactor = Compactor("lossless", memory=50_000)
    for number in range(50):
        compactor.compact(CHAT, conversation("chat", (f"cat {number}", FILE)))
    assert 0 < sum(each.size for each in compactor._recent.values()) <= 50_000


def test_a_conversation_too_large_to_remember_leaves_the_others_remembered():
    compactor = Compactor("lossless", memory=50_000)
    compactor.compact(CHAT, conversation("chat", READ))
    compactor.compact(CHAT, conversation("chat", ("cat large", FILE * 50)))
    assert len(compactor._recent) == 1


def test_an_unknown_level_is_refused():
    with pytest.raises(InputError, match="lossless or noise"):
        Compactor("lossy")


async def test_the_proxy_sends_the_compacted_request_even_when_it_is_not_cacheable(start, provider, protocol):
    proxy = await start(compact="lossless")
    reply = await proxy.send(PATHS[protocol], conversation(protocol, READ, OTHER, READ, temperature=1))
    assert reply.cache == "bypass"
    assert outputs(json.loads(provider.calls[0].body))[2] == REFERENCE


def test_the_filter_passes_bytes_that_are_not_utf8():
    command = [sys.executable, "-m", "truehit", "compact", "noise"]
    done = subprocess.run(
        command, input=b"\x1b[1mcaf\xe9\x1b[0m\r\n" + INSTALL.encode(), capture_output=True, check=True
    )
    assert done.stdout == b"caf\xe9\r\n[omitted 5 package install lines]\nCollecting package-number-5"
