"""Runs the framework's own vf-eval in two virtualenvs, and compares each rollout with `truehit eval`'s.

.ci/environment makes the virtualenvs. pytest does not collect this file.
"""

import json
import os
import subprocess
import sys
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from semantic_cache import load_records
from semantic_cache.reward import METRICS, REWARD

from tests.environment.server import completion, serving

REPLIES = [
    "equivalent",
    "not_equivalent",
    "They look equivalent at first.\nVerdict: not equivalent",
    "<think>Is it not_equivalent?</think>\n**Equivalent**",
    "equivalent or not_equivalent",
]
ROLLOUTS = 2
ENVIRONMENT = os.environ | {"PRIME_RUNS_MODE": "disabled", "HF_HUB_OFFLINE": "1", "MOCK_KEY": "x"}


def respond(request):
    return completion(REPLIES[zlib.crc32(request["messages"][-1]["content"].encode()) % len(REPLIES)])


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"


def read_lines(folder, name):
    (path,) = folder.rglob(name)
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def by_truehit(url, options, folder):
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
    model = ["-m", "mock", "-b", url, "-r", ROLLOUTS, "--baselines", "", "--save", "saved.jsonl"]
    run(sys.executable, "-m", "truehit", "eval", *model, *flags, cwd=folder)
    return [(row["id"], row["reward"], *map(row.get, METRICS)) for row in read_lines(folder, "saved.jsonl")]


def by_taskset(venv, url, options, folder):
    flags = [part for name, value in options.items() for part in (f"--env.taskset.{name.replace('_', '-')}", value)]
    model = ["-m", "mock", "-r", ROLLOUTS, "--client.base-url", url, "--client.api-key-var", "MOCK_KEY"]
    run(venv / "bin/vf-eval", "semantic-cache", *model, "--no-push", "--no-rich", "-o", "out", *flags, cwd=folder)
    episodes = read_lines(folder, "traces.jsonl")
    assert all(episode["ok"] for episode in episodes), episodes[0]  # vf-eval exits 0 even if every rollout fails.
    traces = [episode["traces"][0] for episode in episodes]
    assert all(set(trace["metrics"]) == set(METRICS) and set(trace["rewards"]) == {REWARD} for trace in traces)
    return [
        (trace["task"]["data"]["name"], trace["rewards"][REWARD]["score"], *map(trace["metrics"].get, METRICS))
        for trace in traces
    ]


def by_single_turn_env(venv, url, options, folder):
    model = ["-m", "mock", "-b", url, "-k", "MOCK_KEY", "-n", -1, "-r", ROLLOUTS, "-a", json.dumps(options)]
    in_one_process = ["--disable-tui", "--disable-env-server"]
    run(venv / "bin/vf-eval", "semantic-cache", *model, *in_one_process, "-s", "-o", "out", cwd=folder)
    rows = read_lines(folder, "results.jsonl")
    return [(row["info"]["id"], row["reward"], *map(row["metrics"].get, METRICS)) for row in rows]


def compare(new_venv, old_venv, options):
    records = load_records(**{name: value for name, value in options.items() if name != "reward"})
    prompts = sorted(json.dumps(record.messages, sort_keys=True) for record in records * ROLLOUTS)
    runners = {
        "truehit eval": by_truehit,
        "verifiers 0.4.0": lambda *arguments: by_taskset(new_venv, *arguments),
        "verifiers 0.3.1": lambda *arguments: by_single_turn_env(old_venv, *arguments),
    }
    expected = None
    for name, runner in runners.items():
        with serving(respond) as server, TemporaryDirectory() as folder:
            rollouts = sorted(runner(server.url, options, Path(folder)))
        sent = sorted(json.dumps(request["messages"], sort_keys=True) for request in server.requests)
        assert sent == prompts, f"{name} sent other prompts, such as {sent[0]}"
        expected = expected or rollouts
        assert rollouts == expected, f"{name} and truehit eval disagree"
        rewards = [rollout[1] for rollout in rollouts]
        assert len(rewards) == len(prompts) and len(set(rewards)) == 3, "the replies must reach every reward"
        print(f"{name}: {len(rewards)} rollouts, mean reward {sum(rewards) / len(rewards):.4f}", flush=True)


def main(new_venv, old_venv):
    compare(new_venv, old_venv, {"num_records": 100})
    with TemporaryDirectory() as folder:
        own = Path(folder, "own.jsonl")
        lines = [record.to_json() | {"id": f"own-{record.id}"} for record in load_records()]
        own.write_text("".join(json.dumps(line) + "\n" for line in lines))
        options = {"seed_path": str(own), "cases": "exact_paraphrase,homograph", "offset": 7, "num_records": 20}
        compare(new_venv, old_venv, options | {"reward": "cost_weighted"})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
