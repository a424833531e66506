"""Shadow mode, the audit and the budget, through a running proxy."""

import random

import pytest
from aiohttp import web

from tests.support.admin import admin, feedback, mark, pairs, semantic_hit
from tests.support.proxy import PARAPHRASE, REWORDING, Q, until
from tests.verifier.provider import Provider as Verifier

pytestmark = pytest.mark.every_store


@pytest.fixture
def verifier():
    with Verifier().serving() as fake:
        yield fake


@pytest.fixture
def with_llm(verifier):
    return {"llm_judge": "fake", "llm_judge_url": verifier.url, "second_opinion": "off", "audit_rate": 1}


async def judged(proxy, count=1):
    async def done():
        return len(await pairs(proxy, "audited")) == count

    await until(done)
    return await proxy.report()


async def with_fresh_answer(proxy):
    async def done():
        return all(sample["fresh_answer"] for sample in await pairs(proxy, "review"))

    await until(done)
    return await pairs(proxy, "review")


@pytest.mark.parametrize("stream", [False, True])
async def test_shadow_mode_serves_nothing_and_keeps_both_answers(start, provider, protocol, stream):
    proxy = await start(shadow=True)
    replies = [await proxy.ask(question, protocol, stream=stream) for question in (Q, Q, PARAPHRASE)]
    assert [reply.reason for reply in replies] == ["no-candidate", "shadow-exact", "shadow-semantic"]
    (sample,) = await with_fresh_answer(proxy)
    assert (sample["cached_answer"], sample["fresh_answer"], len(provider.calls)) == ("Answer 1", "Answer 3", 3)
    await mark(proxy, sample["id"], True)
    report = await proxy.report()
    assert (report.saved.tokens, report.spent.requests, report.stages["shadow-semantic"].requests) == (0, 3, 1)
    assert (report.shadow_audit.judged_by, report.audit.judged) == ({"operator": 1}, 0)


async def test_shadow_mode_asks_the_llm_only_with_an_audit_rate(start, verifier, with_llm):
    unpaid = await start(**with_llm | {"shadow": True, "audit_rate": 0})
    await unpaid.outcomes(Q, PARAPHRASE)
    await with_fresh_answer(unpaid)
    await unpaid.stop()
    assert not verifier.requests
    paid = await start(**with_llm, shadow=True)
    await paid.ask(PARAPHRASE)
    assert (await judged(paid)).shadow_audit.judged_by == {"llm:fake": 1}


async def test_nothing_is_audited_unless_asked(proxy, provider):
    await semantic_hit(proxy, Q, PARAPHRASE)
    assert (await pairs(proxy, "review"), len(provider.calls)) == ([], 1)


@pytest.mark.parametrize("stream", [False, True])
async def test_without_an_llm_a_sample_waits_for_a_person(start, provider, protocol, stream):
    proxy = await start(audit_rate=1)
    await proxy.outcomes(Q, Q, PARAPHRASE, protocol=protocol, stream=stream, stream_options={"include_usage": True})
    (sample,) = await with_fresh_answer(proxy)
    assert (sample["fresh_answer"], PARAPHRASE.encode() in provider.calls[1].body) == ("Answer 2", True)
    report = await proxy.report()
    assert (report.audit.waiting, report.audit.rate, report.overhead.tokens) == (1, None, 120)
    assert report.net_saved.tokens == 2 * 120 - 120


@pytest.mark.parametrize(("served_quality", "wrong"), [(0.8, 0), (0.2, 1)])
async def test_the_verifier_compares_the_served_answer_with_a_fresh_one(
    start, provider, verifier, with_llm, served_quality, wrong
):
    proxy = await start(**with_llm)
    provider.script.extend([{"text": f"quality={served_quality}"}, {"text": "quality=0.9"}])
    await semantic_hit(proxy, Q, PARAPHRASE)
    report = await judged(proxy)
    assert (report.audit.wrong, report.audit.judged_by) == (wrong, {"llm:fake": 1})
    assert report.stages["audit"].input_tokens == 100 + verifier.input_tokens
    await until(lambda: len(proxy.engine.shelf.blocks) == wrong)
    assert (await proxy.ask(PARAPHRASE)).cache == ("miss" if wrong else "semantic")


async def test_the_same_answer_needs_no_verifier(start, provider, verifier, with_llm):
    proxy = await start(**with_llm)
    provider.script.extend([{"text": "Same."}] * 2)
    await semantic_hit(proxy, Q, PARAPHRASE)
    assert ((await judged(proxy)).audit.wrong, verifier.requests) == (0, [])


@pytest.mark.parametrize("broken", ["provider", "verifier"])
async def test_a_failed_audit_is_no_verdict(start, provider, verifier, with_llm, broken):
    async def refuse(_):
        return web.Response(status=429)

    proxy = await start(**with_llm)
    provider.script.extend([{}, refuse if broken == "provider" else {}])
    verifier.answer = lambda _: web.Response(status=401)
    await semantic_hit(proxy, Q, PARAPHRASE)
    await until(lambda: "An audit" in proxy.engine.faults.active)
    audit = (await proxy.report()).audit
    assert (audit.judged, audit.waiting) == (0, 1)


async def test_each_serve_is_drawn_at_the_audit_rate(start):
    proxy = await start(audit_rate=0.25)
    await proxy.ask(Q)
    random.seed(0)
    await proxy.outcomes(*[REWORDING] * 200)
    assert 30 <= (await proxy.report()).audit.waiting <= 70


async def test_the_rate_comes_from_the_random_sample_alone(start):
    proxy = await start(audit_rate=1)
    hit = await semantic_hit(proxy, Q, PARAPHRASE)
    (sample,) = await pairs(proxy, "review")
    await feedback(proxy, hit)
    assert (await proxy.send("/truehit/feedback", {"id": sample["id"], "right": False})).status == 404
    report = await proxy.report()
    assert (report.marked_wrong, report.audit.judged) == (1, 0)


async def test_overruling_the_llm_lifts_its_block_but_not_a_callers(start, provider, with_llm):
    proxy = await start(**with_llm)
    provider.script.extend([{"text": "quality=0.1"}, {"text": "quality=0.9"}])
    hit = await semantic_hit(proxy, Q, PARAPHRASE)
    await judged(proxy)
    await feedback(proxy, hit)
    await mark(proxy, (await pairs(proxy, "audited"))[0]["id"], True)
    assert (await proxy.report()).audit.judged_by == {"operator": 1}
    assert proxy.engine.shelf.blocks
    await feedback(proxy, hit, right=True)
    assert not proxy.engine.shelf.blocks


async def test_a_purge_takes_a_samples_text_and_leaves_its_verdict(start):
    proxy = await start(audit_rate=1)
    await semantic_hit(proxy, Q, PARAPHRASE)
    await mark(proxy, (await with_fresh_answer(proxy))[0]["id"], False)
    await admin(proxy, "purge", {"all": True})
    assert ((await proxy.report()).audit.wrong, await pairs(proxy, "audited")) == (1, [])
    texts = await proxy.engine.store.database.scan("SELECT q_new, q_cached, cached_answer, fresh_answer FROM decisions")
    assert texts == [(b"",) * 4]


async def test_retention_also_ends_labelled_text(start, clock):
    proxy = await start(audit_rate=1, retention="1h")
    await semantic_hit(proxy, Q, PARAPHRASE)
    await mark(proxy, (await with_fresh_answer(proxy))[0]["id"], False)
    await proxy.stop()
    clock.advance(3601)
    later = await start(retention="1h")

    async def all_gone():
        return not await later.engine.store.database.scan("SELECT id FROM decisions UNION ALL SELECT id FROM entries")

    await until(all_gone)
    assert later.engine.shelf.blocks


async def test_the_budget_tightens_on_every_worker_and_loosens_on_new_evidence(start):
    options = {"audit_rate": 1, "max_wrong_rate": 0.5}
    proxy, other = await start(**options), await start(**options)
    tier = proxy.engine.semantic
    await semantic_hit(proxy, Q, PARAPHRASE, key="first")
    await semantic_hit(proxy, Q, PARAPHRASE, key="second")
    first_sample = (await pairs(proxy, "review"))[-1]
    await proxy.engine.mark(first_sample["id"], right=False)
    await until(lambda: tier.threshold == other.engine.semantic.threshold == 1)

    # The operator's mark blocks that pair for all, so the evidence must come from another.
    asked = ("Is ibuprofen safe during pregnancy?", "Is it safe to take ibuprofen while pregnant?")
    for number in range(7):
        await proxy.ask(asked[0], key=str(number))
        assert (await proxy.ask(asked[1], key=str(number))).reason == "wrong-rate-budget"
    await semantic_hit(proxy, Q, REWORDING, key="third")
    probes = [pair for pair in await pairs(proxy, "review") if pair["kind"] == "probe"]
    for probe in probes:
        await mark(proxy, probe["id"], True)
    await until(lambda: tier.threshold == tier.base_threshold)
    await semantic_hit(proxy, *asked, key="last")
    assert (len(probes), (await proxy.report()).audit.judged) == (7, 1)
