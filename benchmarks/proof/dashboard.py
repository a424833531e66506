"""How long the dashboard takes to open, and /metrics to answer, on 30 days of simulated traffic.

python -m benchmarks.proof.dashboard [--requests 1000000] [--screenshot docs/images/dashboard.png]
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from benchmarks.proof.traffic import AUDIT_RATE, fill
from benchmarks.servers import instant_provider, running
from tests.support.browser import chromium
from tests.support.provider import PATHS, request_for
from truehit.cache.stores import store_for
from truehit.cache.stores.folding import fold_ledger
from truehit.proxy.admin import admin_token, dashboard_link
from truehit.proxy.settings import Settings

RUNS = 7
# These go through the real judge, so that the newest pairs on the page are its own.
QUESTIONS = [
    *("Which trains go from London to Paris?", "What trains run from London to Paris?"),
    *("Is ibuprofen safe during pregnancy?", "Is it safe to take ibuprofen while pregnant?"),
    *("How do I turn on dark mode?", "How do I turn off dark mode?", "How can I enable dark mode?"),
]
DRAWN = "document.querySelector('#chart .bar') && document.querySelector('#pairs .row') && performance.now()"


async def prepare(settings: Settings, requests: int) -> None:
    async with store_for(settings) as store:
        await fill(store, requests)
        await fold_ledger(store.database, time.time())  # A running proxy does this as the rows age.


async def measure(url: str, token: str, screenshot: Path | None) -> None:
    async with aiohttp.ClientSession(url) as client:
        for question in QUESTIONS:
            (await client.post(PATHS["chat"], json=request_for("chat", question))).release()
            await asyncio.sleep(0.1)
        for path in ("/metrics", "/truehit/api/overview?range=30d", "/truehit/api/entries?search=nothing+matches"):
            times = []
            for _ in range(RUNS):
                started = time.perf_counter()
                async with client.get(path, headers={"authorization": f"Bearer {token}"}, raise_for_status=True) as got:
                    await got.read()
                times.append(1000 * (time.perf_counter() - started))
            report(path, times)
    async with chromium() as browser:
        for days in ("24h", "30d"):
            times = []
            for _ in range(RUNS):
                page = await browser.new_page(viewport={"width": 1320, "height": 945})  # Each has an empty cache.
                await page.goto(dashboard_link(url, token).replace("#", f"?range={days}#"), wait_until="commit")
                times.append(await (await page.wait_for_function(f"() => {DRAWN}")).json_value())
                if screenshot:
                    await page.screenshot(path=screenshot)
                await page.close()
            report(f"Opening the dashboard on {days}, until the chart and the pairs are drawn", times)


def report(what: str, times: list[float]) -> None:
    print(f"{what}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data_dir, instant_provider() as provider:
        settings = Settings.parse({"data_dir": data_dir})
        asyncio.run(prepare(settings, options.requests))
        serve = [sys.executable, "-m", "truehit", "serve", "--upstream", provider.url, "--data-dir", data_dir]
        with running([*serve, "--audit-rate", AUDIT_RATE, "--max-wrong-rate", 0.01], "/readyz") as proxy:
            asyncio.run(measure(proxy.url, admin_token(settings), options.screenshot))


if __name__ == "__main__":
    main()
