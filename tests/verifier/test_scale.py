import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.verifier.provider import certain, chat_reply, graded
from truehit.verifier.backends import chat
from truehit.verifier.scale import read_continuation, read_tags


def reply(*tokens, **options):
    tokens = [certain(token) if isinstance(token, str) else token for token in tokens]
    return chat.reply(msgspec.json.encode(chat_reply(tokens, **options)))


def reward(*tokens):
    return read_tags(reply(*tokens, " </s>"), ["s"])[0]


def test_spellings_of_a_letter_are_summed():
    assert reward("<s>", (" A", {" A": 0.3, "A": 0.2, " a": 0.1, " T": 0.4})) == pytest.approx(0.6)


def test_tokens_that_are_not_letters_are_left_out():
    assert reward("<s>", (" A", {" A": 0.3, " T": 0.1, " The": 0.3, " Z": 0.2, " AB": 0.1})) == pytest.approx(0.75)


def test_a_sampled_bare_space_shares_its_probability_among_the_letters_after_it():
    space, letter = (" ", {" ": 0.2, " A": 0.8}), ("T", {"T": 0.5, "A": 0.5})
    assert reward("<s>", space, letter) == pytest.approx(0.9)


def test_the_letter_can_share_a_token_with_the_tag():
    assert reward("<s", (">A", {">A": 0.75, ">T": 0.25})) == pytest.approx(0.75)


def test_the_last_use_of_a_tag_counts():
    assert read_tags(reply(*graded("s", 1.0), " No, rather", *graded("s", 0.0)), ["s"]) == [0.0]


def test_a_draft_is_no_score():
    assert read_tags(reply(*graded("s", 1.0), " No, rather <s> **T** </s>"), ["s"]) is None
    assert read_tags(reply("<think>", *graded("s", 1.0), "</think>", "Good."), ["s"]) is None
    assert read_tags(reply("<think>", *graded("s", 1.0)), ["s"]) is None
    assert read_tags(reply(*graded("s", 1.0), " But", finish_reason="length"), ["s"]) is None


@pytest.mark.parametrize("text", ["<s> X </s>", "<s> 17 </s>", "<s> Good </s>", "<s> </s>", "<s> A", ""])
def test_anything_but_a_letter_in_a_closed_tag_is_unreadable(text):
    assert read_tags(reply(text), ["s"]) is None


def test_a_new_sentence_is_no_continuation():
    assert read_continuation(reply("I", " think", " so")) is None
    assert read_continuation(reply((" =", {" =": 0.999, " A": 0.001}))) is None
    assert read_continuation(reply(("**", {"**": 0.9, "I": 0.1}), "Both")) is None
    assert read_continuation(reply(("\n", {"\n": 0.9, "I": 0.1}))) is None
    assert read_continuation(reply("A", ":", " T")) is None
    assert read_continuation(reply(" I", " <")).letter == "I"
    assert read_continuation(reply((" ", {" ": 0.2, " B": 0.8}))).letter == "B"


@given(st.lists(st.sampled_from(["<s>", "</s>", "<s", ">", " ", "", "A", " T", ">B", "é", "<think>", "</think>"])))
def test_any_reply_gives_a_reward_in_range_or_none(pieces):
    found, continued = read_tags(reply(*pieces), ["s"]), read_continuation(reply(*pieces))
    assert found is None or 0 <= found[0] <= 1
    assert continued is None or 0 <= continued.reward <= 1


@given(st.floats(0, 1), st.text(max_size=20).filter(lambda text: "<" not in text))
def test_the_expectation_is_exact(expected, reasoning):
    assert read_tags(reply(reasoning, *graded("s", expected)), ["s"]) == [pytest.approx(expected, abs=1e-9)]
