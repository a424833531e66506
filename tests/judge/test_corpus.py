from collections import Counter

from truehit.judge.training.groups import read_groups


def test_the_corpus_is_large_and_no_query_is_in_two_groups():
    groups = read_groups()
    queries = Counter(query for group in groups for query in [*group.same, *(near.query for near in group.near)])
    assert len({group.id for group in groups}) == len(groups) >= 1500
    assert len(queries) >= 12_000
    assert [query for query, count in queries.items() if count > 1] == []


def test_groups_written_against_mistakes_never_calibrate_or_test():
    assert {group.split for group in read_groups() if group.id.startswith("mined")} == {"train"}
