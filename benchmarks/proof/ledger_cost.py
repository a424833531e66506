"""What recording costs exact hits: the same proxy with its ledger on and off, under wrk, in alternating rounds.

python -m benchmarks.proof.ledger_cost

One worker is bound by its CPU, so hits a second of its CPU time (all threads) is its throughput without the noise of
other processes. Linux only.
"""

import os
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.servers import Server, instant_provider, running
from benchmarks.speed.load import saturate
from tests.support.provider import request_for

ROUNDS, SECONDS = 7, 2
MODELS = ("gpt-5", "gpt-5-mini", "claude-sonnet-4-5", "deepseek-chat")
# The provider reports no usage for these streams, so each entry has counts of its own, as in real traffic.
BODIES = [request_for("chat", "Explain this: " + "abcd" * n, model=MODELS[n % 4]) for n in range(500)]
STREAMED = [body | {"stream": True} for body in BODIES]
PATCHES = {"on": "", "off": "from truehit.cache.ledger import Ledger; Ledger.record = lambda *_: None; "}


def cpu_seconds(server: Server) -> float:
    user, system = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def hits_per_cpu_second(server: Server) -> float:
    before = cpu_seconds(server)
    counts = saturate(server.url, BODIES, SECONDS).counts
    assert set(counts) == {("exact", "identical")}, counts
    return counts.total() / (cpu_seconds(server) - before)


def main() -> None:
    with ExitStack() as stack:
        provider, servers = stack.enter_context(instant_provider()), {}
        for ledger, patch in PATCHES.items():
            data_dir = stack.enter_context(tempfile.TemporaryDirectory())
            serve = [sys.executable, "-c", f"{patch}from truehit.cli import main; main()", "serve", "--exact-only"]
            servers[ledger] = stack.enter_context(
                running([*serve, "--upstream", provider.url, "--data-dir", data_dir], "/readyz")
            )
            saturate(servers[ledger].url, STREAMED, 3)
        rounds = [[hits_per_cpu_second(server) for server in servers.values()] for _ in range(ROUNDS)]
    on, off = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    costs = [1 - with_ledger / without for with_ledger, without in rounds]
    print(f"Exact hits a second of CPU: {on:,.0f} with the ledger, {off:,.0f} without.")
    print(f"Recording costs {statistics.median(costs):.1%} (median; rounds from {min(costs):.1%} to {max(costs):.1%}).")


if __name__ == "__main__":
    main()
