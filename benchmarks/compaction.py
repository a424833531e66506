"""Compaction's savings and speed. Needs tiktoken.

python -m benchmarks.compaction savings TRAJECTORIES   # a folder with terminal-bench-2.1/ and terminal-bench-2.0/
python -m benchmarks.compaction speed TRAJECTORIES
"""

import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import msgspec

from truehit.compact import Compactor, expand
from truehit.compact.conversation import without_controls
from truehit.compact.envelope import lines_of, rewrite_lines
from truehit.verifier.files import read_json
from truehit.verifier.trajectories.formats import atif_messages
from truehit.wire import CHAT, Json
from truehit.workflows.replay.traffic import as_chat

TROUBLE = re.compile(r"(?i)\b(error|warning|failed|failure|fatal|traceback|exit code)\b")


def conversations(tasks: list[Path]) -> Iterator[list[Json]]:
    for path in (path for task in tasks for path in sorted(task.glob("*_trajectory.json"))):
        yield as_chat(path.name, atif_messages(read_json(path)["trajectory"], path))


def results(body: Json) -> list[str]:
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def plain_lines(text: str) -> list[str]:
    return [without_controls(f"{line}.", "")[:-1] for line in lines_of(text)]


def savings(folder: Path) -> None:
    import tiktoken

    encoding = tiktoken.get_encoding("o200k_base")
    tokens = lru_cache(4096)(lambda text: len(encoding.encode_ordinary(text)))
    tasks = sorted(filter(Path.is_dir, (folder / "terminal-bench-2.1").iterdir()))
    sets = {
        "2.1, tasks that the rules were written from": tasks[::2],
        "2.1, the other tasks": tasks[1::2],
        "2.0": sorted(filter(Path.is_dir, (folder / "terminal-bench-2.0").iterdir())),
    }
    for name, chosen in sets.items():
        total: Counter[str] = Counter()
        for messages in conversations(chosen):
            body = {"messages": messages}
            lossless, noise = (Compactor(level).compact(CHAT, body)[0] for level in ("lossless", "noise"))
            respelt = [rewrite_lines(text, list, respell=True) for text in results(lossless)]
            versions = {
                "all": results(body),
                "lossless": results(lossless),
                "escapes": respelt,
                "noise": results(noise),
            }
            total.update({version: sum(map(tokens, texts)) for version, texts in versions.items()})
            restored = (results(expand(CHAT, each)) for each in (lossless, noise))
            for original, exact, folded in zip(results(body), *restored, strict=True):
                lines = plain_lines(original)
                total["results"] += 1
                total["cut"] += bool(re.search(r"\.\.\.\(\+\d+ chars\)$", original))
                total["differ"] += plain_lines(exact) != lines
                total["lost"] += sum(bool(TROUBLE.search(line)) for line in set(lines) - set(plain_lines(folded)))
        less = {version: 1 - total[version] / total["all"] for version in ("lossless", "escapes", "noise")}
        print(
            f"{name}: {len(chosen)} tasks, {total['results']:,} results ({total['cut']:,} cut short by the publisher), "
            f"{total['all']:,} tokens\n  lossless {less['lossless']:.1%} less, noise {less['noise']:.1%} less "
            f"(JSON escapes {100 * (less['escapes'] - less['lossless']):.1f} points of that)\n"
            f"  results that did not expand to the original: {total['differ']}; trouble lines folded: {total['lost']}"
        )


def speed(folder: Path) -> None:
    tasks = sorted(filter(Path.is_dir, (folder / "terminal-bench-2.1").iterdir()))[1::2]
    for size in (500_000, 5_000_000):
        messages, runs = [], conversations(tasks)
        while len(msgspec.json.encode(messages)) < size:
            messages += next(runs)
        turns = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        first = next(turn for turn in turns if len(msgspec.json.encode(messages[:turn])) >= 0.98 * size)
        messages += next(runs) + next(runs)
        ends = [index for index, message in enumerate(messages) if index >= first and message["role"] == "assistant"]
        for level in ("lossless", "noise"):
            compactor, times = Compactor(level), []
            for end in ends[:21]:
                body = msgspec.json.decode(msgspec.json.encode({"messages": messages[:end]}))  # New strings, as sent.
                started = time.process_time()
                compactor.compact(CHAT, body)
                times.append(1000 * (time.process_time() - started))
            print(
                f"{size // 1000:,} KB, {first} messages, {level}: first sight {times[0]:.0f} ms; one more turn "
                f"{statistics.median(times[1:]):.2f} ms (median of {len(times) - 1}), at most {max(times[1:]):.2f} ms"
            )


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("savings", "speed"):
        sys.exit(__doc__)
    {"savings": savings, "speed": speed}[sys.argv[1]](Path(sys.argv[2]))
