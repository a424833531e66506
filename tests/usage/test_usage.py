import pytest

from truehit.usage import Usage, cost_of, read_usage
from truehit.usage.estimate import usage_of


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"usage": {"prompt_tokens": 9, "completion_tokens": 2}}, Usage(9, None, None, 2)),
        (
            {
                "usage": {
                    "prompt_tokens": 9,
                    "prompt_cache_hit_tokens": 4,
                    "prompt_tokens_details": {"cached_tokens": 4},
                }
            },
            Usage(9, 4),
        ),
        ({"usage": {"prompt_tokens": 9}, "timings": {"cache_n": 3}}, Usage(9, 3)),
        (
            {"usage": {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 2}}},
            Usage(9, 4, 2),
        ),
        (
            {"usage": {"input_tokens": 3, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 2}},
            Usage(9, 4, 2),
        ),
        (
            {"usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 5}},
            Usage(9, None, None, 7, 5),
        ),
        ({"usage": {"prompt_tokens": "many", "completion_tokens": -1}}, Usage()),
        ({"usage": {"prompt_tokens": 9.0, "completion_tokens": 2.5}}, Usage(9)),
        ({"usage": None}, None),
    ],
)
def test_each_providers_counts_come_out_in_one_shape(reply, expected):
    assert read_usage(reply) == expected


def test_a_sum_stays_unknown_only_where_nothing_was_reported():
    assert Usage(1, None, None, 2) + Usage(3, 4, estimated=True) == Usage(4, 4, None, 2, estimated=True)


def test_many_short_requests_do_not_pay_the_long_prompt_price():
    one = Usage(1001, 203, 7, 51)
    assert cost_of(one * 1000, "claude-sonnet-4-5", requests=1000) == pytest.approx(
        1000 * cost_of(one, "claude-sonnet-4-5")
    )


def test_an_unknown_model_has_no_price():
    assert cost_of(Usage(1, output_tokens=1), "no-such-model") is None


@pytest.mark.parametrize("unreadable", [None, "n/a", float("nan")])
@pytest.mark.parametrize(("name", "expected"), [("prompt_tokens", (10, 7)), ("completion_tokens", (7, 2))])
def test_an_unreadable_count_is_estimated_and_not_billed_as_zero(name, expected, unreadable):
    reply = {"choices": ["x" * 8], "usage": {"prompt_tokens": 7, "completion_tokens": 7, name: unreadable}}
    usage = usage_of({"input": "x" * 40}, reply)
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (*expected, True)
