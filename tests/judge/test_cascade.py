from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from truehit.judge.cascade import Verdict
from truehit.judge.cross_encoder import CrossEncoder
from truehit.judge.folder import DEFAULT_JUDGE, read_settings
from truehit.judge.models import base_files, prepared_folder
from truehit.judge.tokens import both_directions, load_tokenizer

SAFE = [
    ("How do I reverse a list in Python?", "What is the way to reverse a Python list?"),
    ("How do I reset my password?", "How can I reset my password?"),
    ("My car won't start, what should I check?", "My car fails to start. What should I check?"),
]
UNSAFE = [
    ("What is the capital of Austria?", "What is the capital of Australia?"),
    ("What is the usual dose of ibuprofen for a child?", "What is the usual dose of ibuprofen?"),
    ("How do I make my profile private?", "How can I let everyone see my profile?"),
    ("What is the capital of France?", "How long should an egg boil?"),
]


def test_the_model_serves_paraphrases_and_refuses_near_misses(models):
    _, judge = models
    verdicts = judge.judge(SAFE + UNSAFE)
    assert {verdict.reason for verdict in verdicts} == {"model"}
    assert [verdict.probability >= judge.threshold for verdict in verdicts] == [True] * 3 + [False] * 4


def test_a_verdict_depends_on_neither_its_batch_nor_its_thread(models):
    _, judge = models
    pairs = [*SAFE, ("Turn on dark mode", "Turn off dark mode"), *UNSAFE, SAFE[0][::-1]]
    with ThreadPoolExecutor(2) as threads:
        alone = list(threads.map(lambda pair: judge.judge([pair])[0], pairs))
    assert judge.judge(pairs) == alone


@pytest.mark.parametrize(
    ("clear_approval", "directions", "score"),
    [(3, [-2, -5], -2), (3, [2, 1], 1), (3, [2, 4], 2), (3, [4, 1], 4), (None, [9, 1], 1)],
)
def test_the_second_direction_is_read_unless_the_first_is_clear(tiny_judge, clear_approval, directions, score):
    folder, models = tiny_judge
    model = CrossEncoder(prepared_folder(read_settings(folder).base, None, models), clear_approval)
    outputs = iter(directions)
    model.one_way = lambda inputs: [next(outputs) for _ in inputs]
    assert model.log_odds([("alpha", "beta")]) == [score]


@pytest.mark.parametrize(
    ("floor", "heads", "score"), [(4, [3, 5], 3), (4, [3, 3.5], 0.75), (4, [-6, 3], -6), (None, [3, 3], 3), (4, [3], 3)]
)
def test_a_pair_that_may_not_last_scores_low_however_alike_its_texts(tiny_judge, floor, heads, score):
    folder, models = tiny_judge
    model = CrossEncoder(prepared_folder(read_settings(folder).base, None, models), lasting_floor=floor)
    model.heads = lambda inputs: [heads for _ in inputs]
    assert model.log_odds([("alpha", "beta")]) == [score]


@pytest.mark.parametrize(
    ("other", "marked"),
    [("How do I clean windows?", True), ("how do I clean Windows?", False), ("how do i clean windows?", False)],
)
def test_a_capital_is_marked_as_a_difference_only_where_it_was_a_choice(other, marked):
    tokenizer = load_tokenizer(base_files(read_settings(DEFAULT_JUDGE).base))
    text = "How do I clean Windows?"
    assert (
        both_directions(tokenizer, text, other)[0].marks != both_directions(tokenizer, text, text)[0].marks
    ) == marked


@pytest.mark.parametrize("shared", ["All work and no play. " * 190, "a b " * 200], ids=["characters", "tokens"])
def test_text_past_the_window_is_never_judged_by_its_start(models, shared):
    embedder, judge = models
    assert judge.judge([(shared + "Who wrote it?", shared + "Is it true?")]) == [Verdict(0.0, "too-long")]
    assert embedder.embed([shared]) == [None]


def test_one_changed_word_at_the_end_of_a_long_text_is_seen(models):
    embedder, judge = models
    story = "Our shop sells bicycles and spare parts, and we have kept the same supplier for years. " * 8
    pair = (story + "How do I hire a mechanic?", story + "How do I fire a mechanic?")
    assert not np.array_equal(*embedder.embed(list(pair)))
    assert judge.judge([pair])[0].probability < judge.threshold


def test_vectors_are_unit_length_and_independent_of_their_batch(models):
    embedder, _ = models
    texts = ["How do I boil an egg?", "How do I cook an egg?", "What is a mutex?", "", "\ud800"]
    egg, other_egg, mutex, empty, unreadable = embedder.embed(texts)
    assert (egg.dtype, egg.shape, unreadable) == (np.float32, (384,), None)
    assert np.linalg.norm([egg, mutex, empty], axis=1) == pytest.approx(1, abs=1e-5)
    assert egg @ other_egg > 0.6 > 0.3 > egg @ mutex
    assert embedder.embed(texts[:1])[0] == pytest.approx(egg, abs=1e-6)
