import asyncio
import json
import stat

import pytest
from semantic_cache.records import load_records, scan
from typer.testing import CliRunner

from tests.support.admin import feedback, mark, pairs, semantic_hit
from tests.support.proxy import PARAPHRASE, REWORDING, Q
from truehit.cli import app
from truehit.judge.pairs import read_pairs

pytestmark = pytest.mark.every_store


async def run(*arguments):
    return await asyncio.to_thread(CliRunner().invoke, app, list(map(str, arguments)))


async def export(proxy, *arguments):
    settings = proxy.proxy.settings
    return await run(
        "export", *arguments, *(("--store", settings.store) if settings.store else ("--data-dir", settings.data_dir))
    )


async def exported(proxy, *arguments):
    return [json.loads(line) for line in (await export(proxy, *arguments)).stdout_bytes.splitlines()]


async def label_refusals(proxy, count):
    await proxy.outcomes(*(f"What is {number} times 7?" for number in range(count + 1)))
    for pair in await pairs(proxy, "refused"):
        await mark(proxy, pair["id"], False)


@pytest.mark.parametrize("name", ["pairs.jsonl", "PAIRS.JSONL.GZ"])
async def test_the_judge_and_the_environment_read_the_text_as_it_was(proxy, provider, tmp_path, name):
    answer, path = '=SUM(A1)\r\n</script> "é"\u2028\0', tmp_path / name
    provider.script.append({"text": answer})
    await feedback(proxy, await semantic_hit(proxy, Q, PARAPHRASE), right=True)
    await proxy.ask(REWORDING)
    assert "1 safe and 0 unsafe" in (await export(proxy, path)).stderr
    for (pair,) in (read_pairs(path, labelled=True), load_records(seed_path=path), scan(path, check_derived=True)):
        assert (pair.q_new, pair.q_cached, pair.cached_answer, pair.label) == (PARAPHRASE, Q, answer, True)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


async def test_calibrate_takes_an_export(proxy, tmp_path):
    await label_refusals(proxy, 6)
    await export(proxy, tmp_path / "pairs.jsonl")
    assert "0 of 6 unsafe pairs" in (await run("calibrate", tmp_path / "pairs.jsonl", "--max-wrong-rate", 0.5)).stdout


async def test_a_pair_gets_one_label_by_authority_and_then_by_caution(proxy):
    async def labels(*arguments):
        return [(record["label"], record["labelled_by"]) for record in await exported(proxy, *arguments)]

    hits = {key: await semantic_hit(proxy, Q, PARAPHRASE, key=key) for key in "abc"}
    for key, right in zip("abc", (True, False, True), strict=True):
        await feedback(proxy, hits[key], right, key=key)
    assert await labels() == [(False, "caller")]
    await mark(proxy, hits["a"].headers["x-truehit-id"], True)
    assert await labels() == [(True, "operator")]
    assert await labels("--by", "caller") == [(False, "caller")]
    assert await labels("--namespace", "other") == []


async def test_a_pair_stays_on_its_side_of_the_split(proxy, tmp_path):
    paths, splits = (tmp_path / "train.jsonl", tmp_path / "held-out.jsonl"), []
    for count in (10, 20):
        await label_refusals(proxy, count)
        await export(proxy, paths[0], "--calibration", paths[1])
        splits.append([{pair.id for pair in read_pairs(path)} for path in paths])
    (train, held_out), (later_train, later_held_out) = splits
    assert set() < train < later_train
    assert set() < held_out < later_held_out
    assert len(later_train | later_held_out) == len(later_train) + len(later_held_out) == 20


async def test_a_refused_export_leaves_the_file_as_it_was(proxy, tmp_path):
    path = tmp_path / "pairs.jsonl"
    path.write_text("kept")
    for arguments, cause in [
        ([path], "no such labelled pairs"),
        ([path, "--by", "anyone"], "--by takes"),
        ([path, "--calibration", path], "a file of their own"),
        ([tmp_path / "pairs.csv"], "JSON lines"),
    ]:
        assert cause in str((await export(proxy, *arguments)).exception)
    assert path.read_text() == "kept"
