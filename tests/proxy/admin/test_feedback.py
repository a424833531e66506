import pytest

from tests.support.admin import feedback, mark, pairs, semantic_hit
from tests.support.proxy import PARAPHRASE, REWORDING, Q, until

pytestmark = pytest.mark.every_store


async def is_blocked(proxy, system, **options):
    """Asks under a new system prompt, so that no earlier answer to the paraphrase is in the way."""
    await proxy.ask(Q, system=system, **options)
    return (await proxy.ask(PARAPHRASE, system=system, **options)).reason == "refused-marked-wrong"


async def test_a_pair_marked_wrong_is_served_by_no_worker_and_not_after_a_restart(start):
    one, other = await start(), await start()
    hit = await semantic_hit(one, Q, PARAPHRASE)
    await one.engine.flush()
    assert (await other.ask(PARAPHRASE)).cache == "semantic"
    assert (await feedback(other, hit)).json == {"id": hit.headers["x-truehit-id"], "right": False}
    await until(lambda: one.engine.shelf.blocks)
    assert (await one.ask(PARAPHRASE)).reason == "refused-marked-wrong"
    assert await is_blocked(other, "Be brief.")
    assert await is_blocked(await start(), "Be thorough.")
    assert (await one.ask(Q)).cache == "exact"
    (example,) = await pairs(one, "labelled")
    assert (example["q_new"], example["label"], example["labelled_by"]) == (PARAPHRASE, False, "caller")


async def test_a_hit_can_be_marked_at_once_on_another_worker(start):
    one, other = await start(), await start()
    assert (await feedback(other, await semantic_hit(one, Q, PARAPHRASE))).status == 200


@pytest.mark.parametrize("second", [Q, PARAPHRASE])
async def test_another_tenant_cannot_mark_a_hit(proxy, second):
    await proxy.ask(Q)
    hit = await proxy.ask(second)
    refused = await feedback(proxy, hit, key="sk-test-key-b")
    assert (refused.status, refused.reason) == (404, "no-such-hit")
    assert (await proxy.ask(second)).cache == hit.cache


async def test_an_end_user_is_named_as_in_the_request(proxy):
    hit = await semantic_hit(proxy, Q, PARAPHRASE, user="ada")
    assert [(await feedback(proxy, hit, user=user)).status for user in ("bob", "ada")] == [404, 200]


async def test_a_callers_mark_holds_for_them_and_the_operators_for_all(proxy):
    hit = await semantic_hit(proxy, Q, PARAPHRASE)
    await feedback(proxy, hit)
    assert not await is_blocked(proxy, "one", key="sk-test-key-b")
    await mark(proxy, hit.headers["x-truehit-id"], False)
    assert await is_blocked(proxy, "two", key="sk-test-key-b")


async def test_a_mark_can_be_taken_back_but_not_the_operators_by_a_caller(proxy):
    hit = await semantic_hit(proxy, Q, PARAPHRASE)
    await feedback(proxy, hit)
    await feedback(proxy, hit, right=True)
    assert not await is_blocked(proxy, "one")
    await mark(proxy, hit.headers["x-truehit-id"], False)
    await feedback(proxy, hit, right=True)
    assert await is_blocked(proxy, "two")
    await mark(proxy, hit.headers["x-truehit-id"], True)
    assert not await is_blocked(proxy, "three")


async def test_a_caller_is_spared_a_pair_that_the_operator_finds_right(proxy):
    hit = await semantic_hit(proxy, Q, PARAPHRASE)
    await mark(proxy, hit.headers["x-truehit-id"], True)
    await feedback(proxy, hit)
    assert await is_blocked(proxy, "one")
    assert [(pair["label"], pair["labelled_by"]) for pair in await pairs(proxy, "labelled")] == [(True, "operator")]


async def test_an_exact_hit_marked_wrong_is_asked_afresh(proxy):
    await proxy.ask(Q)
    await feedback(proxy, await proxy.ask(Q), right=True)
    await feedback(proxy, await proxy.ask(Q))
    assert await proxy.outcomes(REWORDING) == ["miss"]


async def test_feedback_needs_a_client_key_where_the_proxy_has_them(start):
    proxy = await start(client_keys=["sk-test-key-a"], share="everyone")
    hit = await semantic_hit(proxy, Q, REWORDING)
    assert (await feedback(proxy, hit, key="unknown")).status == 401


async def test_bad_feedback_is_told_why(proxy, provider):
    for body, status, cause in [
        (b"", 400, "truncated"),
        (b'{"id": "\xff"}', 400, "UTF-8"),
        ({"id": "1"}, 400, "`right`"),
        ({"id": "1", "right": "no"}, 400, "`bool`"),
        ({"id": "1", "right": False, "wrong": True}, 400, "`wrong`"),
        ({"id": "1" * 70_000, "right": False}, 413, "65,536"),
        ({"id": "\0", "right": False}, 404, "x-truehit-id"),
    ]:
        refused = await proxy.send("/truehit/feedback", body)
        assert refused.status == status
        assert cause in refused.json["error"]["message"]
    assert not provider.calls
