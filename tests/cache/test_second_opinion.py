"""The LLM judge in the proxy, on pairs that the local judge is unsure of."""

import asyncio

import pytest

from tests.support.proxy import PARAPHRASE, Q, until
from truehit.judge.cascade import Verdict


@pytest.fixture
def asking(start, provider, models, monkeypatch):
    async def start_unsure(probability=0.5, **options):
        monkeypatch.setattr(models[1], "judge", lambda pairs: [Verdict(probability, "model")] * len(pairs))
        proxy = await start(llm_judge="gpt-5-mini", llm_judge_url=provider.url + "/judge/v1", **options)
        await proxy.ask(Q)
        return proxy

    return start_unsure


def judge_calls(provider):
    return [call for call in provider.calls if call.target.startswith("/judge")]


@pytest.mark.parametrize(
    ("verdict", "outcome"), [("equivalent", "semantic"), ("not_equivalent", "miss"), ("hm", "miss")]
)
async def test_its_verdict_decides_and_its_tokens_come_off_the_savings(asking, provider, verdict, outcome):
    proxy = await asking(llm_judge_deadline="30s")
    provider.script.append({"text": verdict})
    assert (await proxy.ask(PARAPHRASE)).cache == outcome
    report = await proxy.report()
    assert report.stages["judge"].input_tokens == 100
    assert report.net_saved.tokens == (0 if outcome == "semantic" else -120)
    assert "sk-test" not in str(judge_calls(provider)[0].headers)


async def test_it_is_not_asked_about_a_clear_refusal(asking, provider):
    assert (await (await asking(0.01)).ask(PARAPHRASE)).cache == "miss"
    assert not judge_calls(provider)


async def test_a_late_opinion_is_a_miss_now_and_a_hit_next_time(asking, provider):
    proxy = await asking(llm_judge_deadline="500ms")
    provider.script.extend([{"text": "equivalent", "gate": (gate := asyncio.Event())}, {"stop": "length"}])
    assert (await proxy.ask(PARAPHRASE)).cache == "miss"
    gate.set()

    async def answered():
        return (await proxy.report()).stages["judge"].requests

    await until(answered)
    assert (await proxy.ask(PARAPHRASE)).reason == "llm"
    assert len(judge_calls(provider)) == 1
