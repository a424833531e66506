import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.admin import mark, pairs
from tests.support.proxy import REWORDING, Q
from truehit.proxy.admin.metrics import MAX_MODEL_LABELS

pytestmark = pytest.mark.every_store


async def scrape(proxy):
    text = (await proxy.send("/metrics", method="GET")).body.decode()
    assert "dark mode" not in text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(s.name.removeprefix("truehit_"), *(s.labels[name] for name in sorted(s.labels))): s.value for s in samples}


async def test_any_worker_gives_the_totals_of_all(start):
    options = {"prices": {"gpt-5": {"input": 1000, "output": 5000}}, "audit_rate": 1}
    one, other = await start(**options), await start(**options)
    await one.outcomes(Q, Q, Q, REWORDING)
    await mark(one, (await pairs(one, "review"))[0]["id"], False)
    seen = await scrape(other)
    assert seen["requests_total", "exact", "identical"] == 2
    assert seen["tokens_total", "output", "gpt-5", "exact"] == 40
    assert seen["cost_dollars_total", "gpt-5", "miss"] == pytest.approx(0.2)
    assert seen["request_seconds_count", "exact"] == seen["request_seconds_bucket", "134.217728", "exact"] == 2
    assert seen["audit_samples", "live", "wrong"] == seen["wrong_serve_ratio", "rate", "live"] == seen["entries",] == 1


async def test_callers_cannot_add_labels_without_end(start, clock):
    proxy = await start(semantic=False)
    await proxy.ask(Q, model='z"\\}')
    await proxy.engine.flush()
    clock.advance(600)
    for number in range(MAX_MODEL_LABELS + 10):
        await proxy.ask(Q, model=f"home-made-{number}")
    seen = await scrape(proxy)
    unpriced = {labels[1]: value for labels, value in seen.items() if labels[0] == "unpriced_requests_total"}
    assert (len(unpriced), unpriced["(other)"], unpriced['z"\\}']) == (MAX_MODEL_LABELS + 1, 11, 1)
    assert not any(labels[0] == "cost_dollars_total" for labels in seen)


def test_the_library_is_not_imported_at_start_up():
    check = "import sys, truehit.proxy.server; sys.exit('prometheus_client' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
