import json
import runpy
from pathlib import Path

import pytest
from aiohttp import web
from typer.testing import CliRunner

from tests.verifier.provider import by_quality
from truehit.cli import app
from truehit.errors import InputError
from truehit.verifier import VerifierError
from truehit.workflows.bench import read_tasks


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout


def save(path, value):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(value if isinstance(value, str) else json.dumps(value))


def trial(quality, reward):
    step = {
        "source": "agent",
        "message": f"quality={quality}",
        "tool_calls": [{"arguments": {"keystrokes": "ls\n"}}, {"function_name": "read", "arguments": {"path": "é"}}],
        "observation": {"results": [{"content": "a.txt"}]},
    }
    steps = [{"source": "system", "message": "Hello"}, {"source": "user", "message": "List the files."}, step]
    return {"reward": reward, "trajectory": {"steps": steps}}


@pytest.fixture
def terminal():
    tasks = {
        "right": [(0.1, 0), (0.9, 1)],
        "fooled": [(0.2, 1), (0.8, 0)],
        "easy": [(0.3, 1)] * 2,
        "hard": [(0.4, 0)] * 2,
    }
    for name, trials in tasks.items():
        for number, outcome in enumerate(trials):
            save(f"runs/{name}/{number}_trajectory.json", trial(*outcome))


def test_terminal_bench_layout(terminal):
    task = read_tasks("terminal_bench", Path("runs"))[-1]
    assert (task.name, task.problem, task.passed) == ("right", "List the files.", [False, True])
    assert task.trials[0] == '[Step 1]\nquality=0.1\n$ ls\nCall: read {"path": "é"}\nOutput:\na.txt'
    assert read_tasks("terminal_bench", Path("runs"), n_trials=1)[-1].passed == [False]
    with pytest.raises(InputError, match="Did you mean runs"):
        read_tasks("terminal_bench", Path())


def test_swe_bench_layout():
    def item(name, reward):
        messages = [
            {"role": "user", "content": [{"type": "text", "text": "Hi <pr_description> It breaks. </pr_description>"}]},
            {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "sh", "arguments": "ls"}}]},
            {"role": "tool", "content": "a.py"},
        ]
        return {"instance_id": name, "messages": json.dumps(messages), "output_patch": "+fix", "reward": reward}

    save("runs/a/data_cache.json", [item("both", 1.0), item("alone", 1.0)])
    save("runs/b/data_cache0.json", [])
    save("runs/b/data_cache1.json", [item("both", 0.0)])
    (task,) = read_tasks("swe_bench", Path("runs"))
    assert (task.name, task.problem, task.passed) == ("both", "It breaks.", [True, False])
    assert task.trials[0] == "[Step 1]\nCall: sh ls\nOutput:\na.py\n\n[Final patch]\n+fix"


def test_medagentbench_layout():
    save("runs/problems.json", [{"instruction": "Age?", "context": "Today"}])
    history = [{"role": "user", "content": "Rules"}, {"role": "agent", "content": "GET"}]
    for name in "ab":
        save(f"runs/{name}/trajectories.jsonl", {"index": 0, "output": {"history": history}})
    save("runs/a/results.json", {"raw_results": [{"index": 0, "status": "completedCorrect"}]})
    save("runs/b/results.json", {"custom": {"raw_results": [{"index": 0, "status": "completedIncorrect"}]}})
    (task,) = read_tasks("medagentbench", Path("runs"))
    assert (task.problem, task.trials, task.passed) == ("Age?\n\nContext: Today", ["[Step 1]\nGET"] * 2, [True, False])


def test_the_users_own_rows():
    save(
        "a.jsonl",
        '{"problem": "P", "trajectory": "x", "reward": 1}\n\n{"problem": "P", "trajectory": "y", "reward": 0}',
    )
    save("a.csv", "\ufeffMy runs\nProblem;Trajectory;Reward\r\nP;x;TRUE\r\nP;y;0,0\r\n")
    assert read_tasks("jsonl", Path("a.jsonl")) == read_tasks("jsonl", Path("a.csv"))
    save("b.jsonl", '{"problem": "P", "trajectory": "x", "reward": 1}\n{"problem": "P", "trajectory": "y"}')
    with pytest.raises(InputError, match="line 2: there is no reward"):
        read_tasks("jsonl", Path("b.jsonl"))


def test_messages_with_unknown_roles_are_not_read_as_an_empty_run():
    save("a.jsonl", {"problem": "P", "trajectory": [{"role": "ai", "content": "x"}], "reward": 1})
    with pytest.raises(InputError, match="Found: ai"):
        read_tasks("jsonl", Path("a.jsonl"))


def test_output_is_kept_whatever_its_role_is_called():
    messages = [{"role": "assistant", "content": "ls"}, {"role": "observation", "content": "a.py"}]
    save("a.jsonl", {"problem": "P", "trajectory": messages, "reward": 1})
    assert read_tasks("jsonl", Path("a.jsonl"))[0].trials == ["[Step 1]\nls\nOutput:\na.py"]


def test_bench_reports_saves_and_resumes(server, terminal):
    printed = run("bench terminal_bench --data runs")
    report = json.loads(Path("truehit-bench/terminal_bench-1.json").read_text())
    assert (report["pass_at_1"], report["selected"], report["oracle"]) == (0.5, 0.5, 0.75)
    assert [choice["index"] for choice in report["choices"].values()] == [1, 1]
    assert f"{server.calls} calls" in printed
    assert not any("reward" in request.prompt for request in server.requests)
    assert ", 0 calls" in run("bench terminal_bench --data runs")


def test_a_failed_bench_names_the_task(server, terminal):
    server.answer = lambda request: web.Response(status=400) if "=0.9" in request.prompt else by_quality(request)
    with pytest.raises(VerifierError, match=r"Task 'right'.*resumes"):
        run("bench terminal_bench --data runs")


@pytest.mark.parametrize("options", ["", "--backend gemini", "--model gpt-5.6"])
def test_a_dry_run_needs_no_key(terminal, options):
    printed = run(f"bench terminal_bench --data runs --dry-run {options}")
    assert "24 calls" in printed
    assert "$" in printed


def test_select_reads_folders_and_plain_files(server, terminal):
    assert "Best: runs/right/1_trajectory.json" in run("select runs/right")
    save("a.py", "quality=0.1")
    save("b.py", "quality=0.7")
    assert json.loads(run("select a.py b.py --problem Task --json"))["best"] == "b.py"
    with pytest.raises(InputError, match="--problem"):
        run("select a.py b.py")
    with pytest.raises(InputError, match="different tasks"):
        save("other.json", [{"role": "user", "content": "Bake a cake."}])
        run("select runs/right other.json")


@pytest.mark.parametrize("mode", ["", "--online"])
def test_track_prints_bars_and_plots(server, mode):
    save("$x_$.txt", "quality=0.1\n\nquality=1.0\n")
    assert f"step   2 [{'#' * 30}] 1.000" in run(f"track $x_$.txt --problem Task --plot plots/p.svg {mode}")
    assert "<svg" in Path("plots/p.svg").read_text()


def test_criteria_are_previewed():
    assert "1. Cause removed [cause]" in run("criteria swe_bench")


async def test_the_rl_example_rewards_each_rollout_within_its_group(server):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "verifier_reward.py"))
    completions = ["quality=0.2", "quality=0.8", "quality=0.9", "quality=0.2", "quality=0.1"]
    rewards = await example["verifier_reward"](prompts=["p", "p", "q", "p", "q"], completions=completions, step=3)
    assert rewards[1] > rewards[0] == rewards[3]
    assert rewards[2] > rewards[4]
    chats = [[{"role": "assistant", "content": text}] for text in completions[:2]]
    rewards = await example["verifier_reward"]([[{"role": "user", "content": "p"}]] * 2, chats)
    assert rewards[1] > rewards[0]
