import pytest

from tests.support.proxy import PARAPHRASE, Q
from truehit.cache.report import build_report
from truehit.usage import Price

pytestmark = pytest.mark.every_store

PRICES = {"m": {"input": 10, "cached_input": 1, "output": 50}}
COST = (60 * 10 + 40 * 1 + 20 * 50) / 1e6


@pytest.mark.parametrize("stream", [False, True])
async def test_every_protocol_is_counted_in_one_shape(start, protocol, stream):
    proxy = await start(prices=PRICES)
    options = {"stream": stream, "stream_options": {"include_usage": True}, "protocol": protocol, "model": "m"}
    await proxy.outcomes(Q, Q, Q, PARAPHRASE, "Generate a random password", **options)
    report = await proxy.report()
    assert report.requests == {"exact": 2, "semantic": 1, "miss": 1, "bypass": 1, "total": 5}
    spent, saved = report.spent, report.saved
    assert (spent.input_tokens, spent.cached_input_tokens, spent.output_tokens) == (200, 80, 40)
    assert (saved.input_tokens, saved.output_tokens, saved.reasoning_tokens) == (300, 60, None)
    assert (spent.cost, report.net_saved.cost) == pytest.approx((2 * COST, 3 * COST))
    assert (report.prefix_cache_hit_rate, spent.estimated_requests) == (0.4, 0)


async def test_a_reply_without_usage_is_estimated_and_marked(proxy):
    await proxy.ask(Q, stream=True)
    assert (await proxy.ask(Q)).json["usage"] == {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
    report = await proxy.report()
    assert (report.spent.estimated_requests, report.saved.estimated_requests) == (1, 1)
    assert report.prefix_cache_hit_rate is None


async def test_a_cut_stream_still_counts_what_it_cost(proxy, provider):
    provider.script.append({"text": "word " * 80, "frames": lambda frames: frames[:-3]})
    await proxy.ask(Q, "messages", stream=True)
    spent = (await proxy.report()).spent
    assert (spent.input_tokens, spent.output_tokens, spent.estimated_requests) == (100, 100, 1)


async def test_an_unknown_price_is_unknown_until_one_is_given(proxy):
    await proxy.outcomes(Q, Q, model="m")
    report = await proxy.report()
    assert (report.spent.cost, report.net_saved.cost, report.unpriced_models) == (None, None, ["m"])
    priced = await build_report(proxy.engine.store, {"m": Price(**PRICES["m"])})
    assert priced.spent.cost == pytest.approx(COST)
