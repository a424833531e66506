import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.admin import admin, pairs, semantic_hit
from tests.support.proxy import NEAR_MISS, PARAPHRASE, REWORDING, Q, until
from truehit.cache.stores import history
from truehit.proxy.admin.pairs import diff

pytestmark = pytest.mark.every_store
PRICES = {"gpt-5": {"input": 1000, "output": 5000}}  # Each reply costs $0.20.


async def questions(proxy, search):
    return [entry["question"] for entry in (await admin(proxy, f"entries?search={search}")).json["items"]]


async def test_the_timeline_adds_up_to_the_report_of_all_workers(start, clock):
    one, other = await start(prices=PRICES, ttl="9d"), await start(prices=PRICES, ttl="9d")
    await one.outcomes(Q, Q)
    await until(one.indexed)
    clock.advance(3 * 86400)
    await one.engine.shelf.catch_up()
    await other.engine.shelf.catch_up()
    assert await other.outcomes(Q, REWORDING) == ["exact", "semantic"]
    await other.engine.flush()
    for span, steps, hits in [("1h", 12, 2), ("24h", 24, 2), ("7d", 28, 3), ("30d", 30, 3)]:
        seen = (await admin(one, f"overview?range={span}&utc_offset=330")).json
        assert len(seen["timeline"]) == steps
        assert all((point["start"] + 330 * 60) % seen["step"] == 0 for point in seen["timeline"])
        costs = [point["cost"].get(tier, 0) for point in seen["timeline"] for tier in ("exact", "semantic")]
        assert sum(costs) == pytest.approx(0.2 * hits) == seen["report"]["net_saved"]["cost"]


async def test_an_unknown_price_is_not_zero(proxy):
    await proxy.outcomes(Q, Q, model="home-made")
    report = (await admin(proxy, "overview")).json["report"]
    assert report["net_saved"] == {"tokens": 120, "cost": None}
    assert report["unpriced_models"] == ["home-made"]


async def test_hits_and_refusals_come_with_the_difference_and_the_reason(proxy):
    await proxy.outcomes(Q, PARAPHRASE, "How do I turn off dark mode?")
    (hit,), (refusal,) = await pairs(proxy, "served"), await pairs(proxy, "refused")
    assert (hit["q_new"], hit["q_cached"], hit["cached_answer"], hit["reason"]) == (PARAPHRASE, Q, "Answer 1", "model")
    assert refusal["reason"] == "negation"
    assert refusal["diff"]["q_new"] == [["How do I turn", False], [" off", True], [" dark mode?", False]]
    assert "tenant" not in hit


@given(st.text(), st.text())
def test_a_diff_loses_no_text(new, cached):
    assert ["".join(text for text, _ in side) for side in diff(new, cached).values()] == [new, cached]


@pytest.mark.parametrize("path", ["entries?", "decisions?view=served&"])
async def test_pages_hold_every_row_once(proxy, path):
    for number in range(5):
        await semantic_hit(proxy, Q, REWORDING, system=str(number))
    rows, after = [], ""
    while after is not None:
        page = (await admin(proxy, f"{path}limit=2{after}")).json
        rows += page["items"]
        after = page["next"] and f"&after={page['next']}"
    assert len({row["id"] for row in rows}) == len(rows) == 5
    assert rows == sorted(rows, key=lambda row: -row["created"])


async def test_search_takes_words_in_any_case_as_plain_text_or_a_hit_id(proxy):
    hit = await semantic_hit(proxy, Q, REWORDING)
    await proxy.ask("Is the ÉCLAIR 100% butter?", headers={"x-truehit-namespace": "bakery"})
    for search in ("butter éclair", "%25", "BAKERY"):
        assert await questions(proxy, search) == ["Is the ÉCLAIR 100% butter?"]
    for search in ("_", "dark butter", "' OR 1=1 --", "%00"):
        assert await questions(proxy, search) == []
    assert await questions(proxy, hit.headers["x-truehit-id"]) == [Q]


async def test_a_long_search_stops_and_says_where_to_go_on(proxy, monkeypatch):
    monkeypatch.setattr(history, "SEARCH_REACH", 2)
    monkeypatch.setattr(history, "_STEP", 1)
    await proxy.outcomes(Q, "Who wrote Emma?", "What is a prime number?")
    first = (await admin(proxy, "entries?search=dark")).json
    assert first["items"] == []
    assert await questions(proxy, f"dark&after={first['next']}") == [Q]


async def test_purge_removes_what_matches_and_the_pairs_that_quote_it(proxy):
    await semantic_hit(proxy, Q, REWORDING, headers={"x-truehit-namespace": "old"})
    await proxy.ask(NEAR_MISS)
    assert (await admin(proxy, "purge", {"namespace": "old"})).json == {"removed": 1}
    assert (await questions(proxy, ""), await pairs(proxy, "served")) == ([NEAR_MISS], [])
    assert (await admin(proxy, "purge", {"all": True})).json == {"removed": 1}


async def test_a_purge_by_age_takes_later_pairs_that_quote_an_old_entry(proxy, clock):
    await proxy.ask(Q)
    clock.advance(7200)
    await proxy.ask(REWORDING)
    await semantic_hit(proxy, "Who wrote Emma?", "who wrote Emma")
    assert (await admin(proxy, "purge", {"older_than": "1h"})).json == {"removed": 1}
    assert [pair["q_cached"] for pair in await pairs(proxy, "served")] == ["Who wrote Emma?"]


async def test_trying_a_pair_agrees_with_serving_and_leaves_no_trace(proxy, provider):
    async def verdict(question):
        return (await admin(proxy, "judge", {"q_new": question, "q_cached": Q})).json

    tried = [await verdict(question) for question in (PARAPHRASE, NEAR_MISS, "Who wrote Emma?")]
    assert [each["served"] for each in tried] == [True, False, False]
    assert (provider.calls, await pairs(proxy, "served")) == ([], [])
    hit = await semantic_hit(proxy, Q, PARAPHRASE)
    assert float(hit.headers["x-truehit-probability"]) == pytest.approx(tried[0]["probability"], abs=1e-6)


async def test_bad_calls_are_told_why_and_remove_nothing(start):
    proxy = await start(semantic=False)
    await proxy.ask(Q)
    for path, body, status, cause in [
        ("purge", b"{}", 400, '"all": true'),
        ("purge", {"all": False}, 400, '"all": true'),
        ("purge", {"namespaces": "x"}, 400, "namespaces"),
        ("purge", {"older_than": "soon"}, 400, "older_than"),
        ("overview?range=1y", None, 400, "range"),
        ("decisions?view=x", None, 400, "view"),
        ("entries?limit=0", None, 400, "limit"),
        ("entries?after=x", None, 400, "after"),
        ("judge", {"q_new": " ", "q_cached": Q}, 400, "q_new"),
        ("judge", {"q_new": Q, "q_cached": Q}, 503, "semantic tier is off"),
    ]:
        refused = await admin(proxy, path, body)
        assert (refused.status, cause in refused.json["error"]["message"]) == (status, True), refused.body
    assert (await proxy.ask(Q)).cache == "exact"


async def test_a_failing_store_is_a_503(proxy, monkeypatch):
    async def broken(*_):
        raise OSError("disk gone")

    monkeypatch.setattr(proxy.engine.store.database, "scan", broken)
    refused = await admin(proxy, "overview")
    assert (refused.status, refused.reason) == (503, "store-error")
