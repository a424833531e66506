"""The commands, as real processes."""

import asyncio
import json
import re
import signal
import sys
from subprocess import PIPE

import aiohttp
import pytest

from tests.support.provider import PATHS, request_for
from tests.support.proxy import Q, until


async def truehit(*arguments):
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "truehit", *map(str, arguments), stdout=PIPE, stderr=PIPE
    )


async def run(*arguments):
    process = await truehit(*arguments)
    output, errors = await process.communicate()
    return process.returncode, output.decode() + errors.decode()


@pytest.mark.parametrize("workers", [1, 2])
async def test_serve_stats_purge_and_drain(provider, tmp_path, workers):
    data = ("--data-dir", tmp_path / "data")
    server = await truehit(
        "serve", "--upstream", provider.url, "--port", 0, "--exact-only", "--workers", workers, *data
    )
    try:
        greeting = await server.stdout.readuntil(b"/v1\n")
        url = re.search(r"OPENAI_BASE_URL=(\S+)/v1", greeting.decode())[1] + PATHS["chat"]
        async with aiohttp.ClientSession() as session:

            async def ask():
                async with session.post(url, json=request_for("chat", Q)) as response:
                    await response.read()
                    return response.headers["x-truehit-cache"]

            async def counted():
                return "1 exact, 0 semantic, 1 miss" in (await run("stats", *data))[1]

            assert [await ask(), await ask()] == ["miss", "exact"]
            await until(counted)
            assert await run("purge", "--model", "gpt-5", *data) == (0, "Removed 1 entry.\n")
            provider.script.append({"gate": (gate := asyncio.Event())})
            async with session.post(url, json=request_for("chat", Q, stream=True)) as response:
                server.send_signal(signal.SIGTERM)
                await asyncio.sleep(0.3)
                gate.set()
                assert (await response.read()).endswith(b"[DONE]\n\n")
        assert await server.wait() == 0
    finally:
        if server.returncode is None:
            server.kill()
    report = json.loads((await run("stats", "--json", *data))[1])
    assert (report["requests"]["miss"], report["entries"]) == (2, 1)
    assert {path.stat().st_mode & 0o077 for path in (data[1], *data[1].iterdir())} == {0}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["serve", "--ttl", "soon"], "ttl"), (["stats"], "there is no cache in"), (["purge"], "--all")],
)
async def test_a_mistake_gets_a_message_and_no_traceback(arguments, message):
    status, output = await run(*arguments)
    assert status
    assert message in output
    assert "Traceback" not in output


async def test_the_demo_serves_paraphrases_and_no_trap(models):
    status, output = await run("demo")
    outcomes = re.findall(r"^ *(paraphrase|trap) .* (exact|semantic|miss|bypass) ", output, re.MULTILINE)
    assert status == 0
    assert outcomes.count(("paraphrase", "semantic")) >= 3
    assert {outcome for kind, outcome in outcomes if kind == "trap"} == {"miss", "bypass"}
