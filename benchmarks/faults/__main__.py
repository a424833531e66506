"""The fault harness in full. It needs Linux and wrk, and `. .ci/postgres` for postgres_restart.

python -m benchmarks.faults [SCENARIO ...]
"""

import asyncio
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.faults import scenarios
from benchmarks.faults.rig import rig_up
from benchmarks.faults.soak import soak

SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        scenarios.hostile_peers,
        scenarios.kills,
        scenarios.sigterm,
        scenarios.full_disk,
        scenarios.locked_database,
        scenarios.damaged_vectors,
        scenarios.missing_models,
        scenarios.postgres_restart,
        scenarios.overload,
        scenarios.bombs,
        soak,
    )
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(SCENARIOS)}. Default: all.")] = None,
    seed: int = 0,
    scale: float = 1.0,
) -> None:
    async def run(name: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            async with rig_up(Path(folder) / "data", seed) as rig:
                return await SCENARIOS[name](rig, scale)

    for name in names or SCENARIOS:
        print(f"{name}: {asyncio.run(run(name))}", flush=True)


typer.run(main)
