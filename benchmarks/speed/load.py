"""Load and latency over HTTP."""

import asyncio
import http.client
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import aiohttp

from benchmarks.servers import KEY
from tests.support.provider import PATHS

CONNECTIONS = 32
SHED = ("overloaded", "deadline")
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}", "anthropic-version": "2023-06-01"}


@dataclass
class Load:
    seconds: float
    counts: Counter[tuple[str, str]]

    def per_second(self, outcome: str) -> float:
        return sum(count for (name, _), count in self.counts.items() if name == outcome) / self.seconds

    @property
    def shed_share(self) -> float:
        return sum(count for (_, reason), count in self.counts.items() if reason in SHED) / self.counts.total()


def saturate(url: str, bodies: Iterable[dict[str, Any]], seconds: int, key: str = KEY) -> Load:
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(body) + "\n" for body in bodies)
        file.flush()
        script = str(Path(__file__).with_name("load.lua"))
        options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s", "-s", script]
        output = subprocess.check_output(
            ["wrk", *options, url + PATHS["chat"], "--", file.name, f"Bearer {key}"], text=True
        )
    counts = Counter({(name, why): int(count) for name, why, count in re.findall(r"counted (\S+) (\S+) (\d+)", output)})
    assert not any(name == "error" for name, _ in counts), counts
    return Load(float(re.findall(r"seconds (\S+)", output)[0]), counts)


def steady(url: str, bodies: list[dict[str, Any]], per_second: float) -> Load:
    """Poisson arrivals that wait for no reply, as independent users make."""

    async def run() -> Counter[tuple[str, str]]:
        async with aiohttp.ClientSession(headers={"authorization": HEADERS["authorization"]}) as session:

            async def send(body: dict[str, Any]) -> tuple[str, str]:
                async with session.post(url + PATHS["chat"], json=body) as response:
                    await response.read()
                    return response.headers["x-truehit-cache"], response.headers["x-truehit-reason"]

            gaps, sent = Random(0), []
            for body in bodies:
                sent.append(asyncio.create_task(send(body)))
                await asyncio.sleep(gaps.expovariate(per_second))
            return Counter(await asyncio.gather(*sent))

    return Load(len(bodies) / per_second, asyncio.run(run()))


def latency(url: str, protocol: str, bodies: list[dict[str, Any]], *, first_byte: bool = False) -> float:
    """The median seconds to the reply's end, or to its first data, over one connection. The first two warm up."""
    connection, times = http.client.HTTPConnection(url.removeprefix("http://")), []
    for body in bodies:
        data = json.dumps(body).encode()
        time.sleep(0.01)  # A proxy may do its bookkeeping after it has answered.
        started = time.perf_counter()
        connection.request("POST", PATHS[protocol], data, HEADERS)
        response = connection.getresponse()
        start = response.read1(1)
        first = time.perf_counter()
        rest = response.read()
        times.append((first if first_byte else time.perf_counter()) - started)
        assert response.status == 200, start + rest
    connection.close()
    return statistics.median(times[2:])
