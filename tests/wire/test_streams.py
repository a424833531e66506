import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.provider import frames_for, reply_for
from truehit.wire import CHAT, MESSAGES, PROTOCOLS, RESPONSES
from truehit.wire.sse import EventParser
from truehit.wire.tap import StreamTap

WITH_USAGE = {"stream_options": {"include_usage": True}}
protocols = st.sampled_from(list(PROTOCOLS))
answers = st.fixed_dictionaries({"text": st.text(min_size=1), "reasoning": st.text(), "tool": st.booleans()})
cuts = st.lists(st.integers(1, 200), min_size=1, max_size=10)


def tapped(protocol, stream, sizes=(10**9,)):
    tap, start = StreamTap(protocol), 0
    for size in itertools.cycle(sizes):
        if start >= len(stream):
            return tap
        tap.feed(stream[start : start + size])
        start += size


def chat_stream(*deltas):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": "stop"}]
    return (
        "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices).encode() + b"data: [DONE]\n\n"
    )


@given(protocols, answers, cuts, st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_a_stream_cut_anywhere_assembles_to_its_json_reply(name, answer, sizes, newline):
    reply = reply_for(name, **answer)
    tap = tapped(PROTOCOLS[name], b": keep-alive\n\n".join(frames_for(name, reply)).replace(b"\n", newline), sizes)
    assert (tap.complete, tap.reply) == (True, reply)


@given(protocols, answers)
def test_a_replay_assembles_to_the_reply_it_came_from(name, answer):
    reply, protocol = reply_for(name, **answer), PROTOCOLS[name]
    assert tapped(protocol, protocol.stream(reply, WITH_USAGE)).reply == reply


@given(protocols, answers, st.data())
def test_no_prefix_of_a_stream_is_complete(name, answer, data):
    stream = b"".join(frames_for(name, reply_for(name, **answer)))
    missing = data.draw(st.integers(1, 40) | st.integers(1, len(stream)))
    assert not tapped(PROTOCOLS[name], stream[:-missing]).complete


@given(protocols, st.lists(st.binary() | st.sampled_from([b"data: ", b"\n\n", b"{}", b"[]", b'{"type":1}', b"null"])))
def test_garbage_is_never_complete_and_never_raises(name, pieces):
    assert not tapped(PROTOCOLS[name], b"".join(pieces)).complete


def test_data_lines_are_joined_and_other_fields_are_skipped():
    assert EventParser().feed(b"id: 1\ndata:a\ndata:  b\nretry: 5\n\n\ndata: open") == [b"a\n b"]


def test_labels_that_a_server_repeats_are_not_joined():
    call = {"index": 0, "id": "c", "type": "function"}
    deltas = [
        {"role": "assistant", "tool_calls": [{**call, "function": {"name": "f", "arguments": piece}}]} for piece in "{}"
    ]
    message = tapped(CHAT, chat_stream(*deltas)).reply["choices"][0]["message"]
    assert message["tool_calls"] == [{"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}]


def test_two_calls_under_one_index_are_not_merged_into_one():
    deltas = [{"tool_calls": [{"index": 0, "id": name, "function": {"name": "f"}}]} for name in "ab"]
    calls = tapped(CHAT, chat_stream(*deltas)).reply["choices"][0]["message"]["tool_calls"]
    assert [call["id"] for call in calls] == ["a", "b"]


def test_a_later_stop_does_not_hide_a_cut():
    cut = b"".join(frames_for("chat", reply_for("chat", "It is", stop="length"))[:-1])
    assert CHAT.flaw(tapped(CHAT, cut + chat_stream()).reply) == "abnormal-stop"


def test_responses_items_come_from_their_done_events():
    reply = reply_for("responses", "Hi", reasoning="Hm")
    ending = {"type": "response.completed", "response": {**reply, "output": []}}
    stream = b"".join(frames_for("responses", reply)[:-1]) + f"data: {json.dumps(ending)}\n\n".encode()
    assert tapped(RESPONSES, stream).reply == reply


def test_citations_survive_a_replay():
    reply = reply_for("messages", "Hi")
    reply["content"][0]["citations"] = [{"type": "char_location", "cited_text": "Hi"}]
    assert tapped(MESSAGES, MESSAGES.stream(reply, {})).reply == reply


@pytest.mark.parametrize(("old", "new"), [(b"thinking_delta", b"dream_delta"), (b'2}"}', b'2"}')])
def test_a_message_that_cannot_be_rebuilt_is_flawed_but_counted(old, new):
    stream = b"".join(frames_for("messages", reply_for("messages", "Hi", reasoning="Hm", tool=True)))
    assert old in stream
    reply = tapped(MESSAGES, stream.replace(old, new)).reply
    assert (MESSAGES.flaw(reply), reply["usage"]["output_tokens"]) == ("error", 20)
