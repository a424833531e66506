"""The short form of `python -m benchmarks.faults`, against real processes."""

import os
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fault harness needs Linux")

SCALE = 0.03


async def run(name, tmp_path, store_url=None):
    from benchmarks.faults import scenarios
    from benchmarks.faults.rig import rig_up

    async with rig_up(tmp_path / "data", 0, store_url) as rig:
        await getattr(scenarios, name)(rig, SCALE)
        assert rig.traffic.outcomes
        assert not rig.traffic.faults


@pytest.mark.every_store
@pytest.mark.parametrize("name", ["hostile_peers", "kills", "sigterm"])
async def test_no_answer_is_wrong_and_no_promise_is_lost(name, models, tmp_path, store_options):
    await run(name, tmp_path, store_options.get("store"))


@pytest.mark.parametrize(
    "name", ["full_disk", "locked_database", "damaged_vectors", "missing_models", "overload", "bombs"]
)
async def test_requests_are_answered_through_a_fault(name, models, tmp_path):
    await run(name, tmp_path)


@pytest.mark.skipif("TEST_POSTGRES_BIN" not in os.environ, reason="no PostgreSQL to stop: run `. .ci/postgres` first")
async def test_requests_pass_through_while_postgres_is_down_and_caching_resumes(models, tmp_path):
    await run("postgres_restart", tmp_path)
