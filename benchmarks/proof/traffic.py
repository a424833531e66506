"""Fills a store with 30 days of simulated traffic: its ledger, judged pairs, audit samples and entries."""

import math
from collections import Counter
from random import Random
from time import time

import msgspec
import numpy as np

from tests.support.provider import reply_for
from truehit.cache.ledger import PERIOD_SECONDS
from truehit.cache.records import Account, Batch, Decision, Embedding, Entry, Page, Tally
from truehit.cache.stores import Store
from truehit.judge.embedder import LocalEmbedder
from truehit.judge.training.groups import read_groups
from truehit.usage import Usage, cost_of

DAY = 86400
AUDIT_RATE, WRONG_RATE = 0.02, 0.004
AUDITOR = "gpt-5-mini"
MODELS = {"gpt-5": 0.3, "claude-sonnet-4-5": 0.2, "gpt-5-mini": 0.3, "claude-haiku-4-5": 0.12, "deepseek-chat": 0.08}
OUTCOMES = {
    ("exact", "identical"): 0.21,
    ("exact", "coalesced"): 0.01,
    ("semantic", "model"): 0.09,
    ("semantic", "plain-rewording"): 0.02,
    ("semantic", "remembered"): 0.05,
    ("miss", "no-candidate"): 0.37,
    ("miss", "refused-model"): 0.12,
    ("miss", "refused-number"): 0.025,
    ("miss", "refused-negation"): 0.01,
    ("bypass", "temperature"): 0.07,
    ("bypass", "present-moment"): 0.025,
}
MEDIAN_SECONDS = {"exact": 0.0004, "semantic": 0.03, "miss": 2.4, "bypass": 2.7}
USAGE = Usage(input_tokens=1800, cached_input_tokens=750, output_tokens=420)


async def fill(store: Store, requests: int) -> None:
    now, rng = time(), np.random.default_rng(0)
    periods = np.arange(now - 29 * DAY, now, PERIOD_SECONDS).astype(int) // PERIOD_SECONDS * PERIOD_SECONDS
    days = (periods - periods[0]) / DAY
    weekend = (periods // DAY + 3) % 7 >= 5
    busy = (1.3 + np.sin(days * 2 * math.pi)) * np.where(weekend, 0.6, 1) * (1 + days / 25)
    busy *= rng.uniform(0.85, 1.15, 31)[days.astype(int)]
    page, cost = Page(), {model: cost_of(USAGE, model) or 0.0 for model in MODELS}

    def count(period: int, model: str, outcome: str, reason: str, times: int) -> None:
        total = USAGE * times
        tally = Tally(times, *total.counts, total.input_tokens or 0, cost[model] * times)
        page.tallies[Account(period, model, outcome, reason, estimated=False, priced=True)] = tally

    kinds = [(model, *outcome) for model in MODELS for outcome in OUTCOMES]
    shares = np.outer(list(MODELS.values()), list(OUTCOMES.values())).ravel()
    for period, arrivals in zip(periods.tolist(), rng.multinomial(requests, busy / busy.sum()), strict=True):
        by_outcome: Counter[str] = Counter()
        for (model, outcome, reason), times in zip(kinds, rng.multinomial(arrivals, shares).tolist(), strict=True):
            if times:
                count(period, model, outcome, reason, times)
                by_outcome[outcome] += times
        if audits := int(rng.binomial(by_outcome["semantic"], AUDIT_RATE)):
            count(period, "gpt-5", "audit", "provider", audits)
            count(period, AUDITOR, "audit", "verifier", 2 * audits)
        for outcome, times in by_outcome.items():
            buckets = (4 * np.log2(MEDIAN_SECONDS[outcome] * 1e6 * rng.lognormal(0, 0.5, times))).astype(int)
            page.latency.update((period, outcome, bucket) for bucket in buckets.tolist())
    await store.add_to_ledger(page)
    await store.write(_texts(now, requests), 0)


def _texts(now: float, requests: int) -> Batch:
    """As many entries as a day's misses leave, the audit's samples, and pairs up to their share of a 1 GB store."""
    rng, batch, embedder = Random(0), Batch(), LocalEmbedder.load().id
    pairs = [pair for group in read_groups("train") for pair in group.pairs()]
    safe, unsafe = [pair for pair in pairs if pair.label], [pair for pair in pairs if not pair.label]
    for _ in range(requests // 55):
        pair, model, key = rng.choice(safe), rng.choice(list(MODELS)), rng.randbytes(20)
        reply = msgspec.json.encode(reply_for("chat", pair.cached_answer))
        created = now - rng.uniform(60, 0.95 * DAY)
        entry = Entry(key, key.hex()[:32], key, b"", "", model, "chat", created, USAGE, pair.q_cached, reply)
        batch.entries[key] = entry
        batch.embeddings[key] = [Embedding(key, embedder, key, None)]  # Or the proxy would be busy indexing them.
    samples = round(requests * 0.16 * AUDIT_RATE)
    for kind in ["sample"] * samples + ["served", "refused"] * min(requests // 8, 60_000):
        right = kind != "refused" and rng.random() > WRONG_RATE
        pair, key, judged = rng.choice(safe if right else unsafe), rng.randbytes(20), kind == "sample"
        batch.decisions[key.hex()[:32]] = Decision(
            *(key.hex()[:32], kind, key, key, "", b"", "", rng.choice(list(MODELS))),
            *(now - rng.uniform(60, 29 * DAY), pair.q_new, pair.q_cached, pair.cached_answer),
            cosine=rng.uniform(0.75, 0.98),
            probability=rng.uniform(0, 0.5) if kind == "refused" else rng.uniform(0.97, 1),
            reason="model",
            judge="simulated",
            label=right if judged else None,
            labelled_by=f"llm:{AUDITOR}" if judged else None,
        )
    return batch
