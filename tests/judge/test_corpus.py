from collections import Counter
from pathlib import Path

from truehit.judge.pairs import read_pairs
from truehit.judge.training.examples import group_examples, open_examples
from truehit.judge.training.groups import NEIGHBOURS, read_groups

LOOKALIKES = Path(__file__).parents[2] / "benchmarks" / "judge" / "lookalikes.jsonl"


def queries_of(groups):
    return [query for group in groups for query in [*group.same, *(near.query for near in group.near)]]


def test_the_corpus_is_large_and_no_query_is_in_two_groups():
    groups = read_groups()
    queries = Counter(queries_of(groups))
    assert len({group.id for group in groups}) == len(groups) >= 1500
    assert len(queries) >= 12_000
    assert [query for query, count in queries.items() if count > 1] == []


def test_groups_written_against_mistakes_never_calibrate_or_test():
    assert {group.split for group in read_groups() if group.id.startswith("mined")} == {"train"}


def test_labelled_neighbours_hold_only_queries_of_the_train_split():
    texts = {text for example in open_examples(NEIGHBOURS) for text in (example.first, example.second)}
    assert texts and not texts - set(queries_of(read_groups("train")))


def test_the_lookalikes_share_no_query_with_the_corpus():
    texts = {text.lower() for pair in read_pairs(LOOKALIKES) for text in (pair.q_new, pair.q_cached)}
    assert texts and not texts.intersection(map(str.lower, queries_of(read_groups())))


def test_two_equal_texts_do_not_tell_a_follow_up_from_a_question():
    alike = [example for example in group_examples(read_groups("train")[::20]) if example.first == example.second]
    lasting = sum(example.weight for example in alike if example.lasting)
    assert 0.5 < lasting / sum(example.weight for example in alike) < 0.95
