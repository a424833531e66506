"""A long run, to show that memory and file descriptors stay flat."""

import asyncio

from benchmarks.faults.rig import Rig, resources
from benchmarks.speed.load import saturate
from tests.support.provider import request_for

_MISS_EVERY = 20


async def soak(rig: Rig, scale: float) -> str:
    """wrk sends the bulk, since Python could not send a million in good time. Checked traffic runs between."""
    goal, sent, readings, fresh = int(1_000_000 * scale), 0, [], iter(range(10**6, 10**8))
    with rig.proxy("--max-size", "20MB") as server:
        while sent < goal:
            bodies = [
                request_for(
                    "chat",
                    f"How do I enable feature {number % 500 if number % _MISS_EVERY else next(fresh)}?",
                    stream=number % 3 == 0,
                )
                for number in range(40_000)
            ]
            sent += (await asyncio.to_thread(saturate, server.url, bodies, 5, key="key-a")).counts.total()
            sent += (await rig.traffic.run(100)).total()
            readings.append((sent, *resources(server)))
    await rig.check()
    _, memory, _, descriptors = next(reading for reading in readings if reading[0] >= goal / 2)
    _, last_memory, peak, last_descriptors = readings[-1]
    assert last_memory < 1.1 * memory and last_descriptors < descriptors + 64, readings
    return (
        f"{sent:,} requests; {memory} MB and {descriptors} descriptors halfway, "
        f"{last_memory} MB and {last_descriptors} at the end; peak {peak} MB"
    )
