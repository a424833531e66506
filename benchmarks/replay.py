"""Replay's figures. Those for trajectories come from `truehit replay FOLDER` itself.

python -m benchmarks.replay support BANKING77.jsonl.gz [QUESTIONS]   # rows of {text, group}
python -m benchmarks.replay memory TRAJECTORIES [MEGABYTES]          # Linux
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import msgspec

from truehit.proxy.settings import Settings
from truehit.rows import read_rows
from truehit.wire import Json
from truehit.workflows.replay.display import print_report
from truehit.workflows.replay.run import replay_files
from truehit.workflows.replay.traffic import Traffic, files_in

POLICY = ("You answer the customers of a bank. Be brief, and follow the bank's handbook. " * 80)[:6000]


def chat(system: str, question: str) -> Json:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return {"request": {"model": "gpt-5", "messages": messages}}


def support(source: Path, folder: Path, questions: int = 1000) -> None:
    """Each question is asked once, so no repetition is made up."""
    intents = {row.fields["text"]: row.fields["group"] for row in read_rows(source)}
    asked = random.Random(0).sample(sorted(intents), min(questions, len(intents)))
    log, listing = folder / "support.jsonl", folder / "hits.jsonl"
    log.write_bytes(msgspec.json.Encoder().encode_lines(chat(POLICY, question) for question in asked))
    settings = Settings()
    report = replay_files(log, settings, Traffic("gpt-5", 200), listing)
    print_report(report, settings)
    hits = [row.fields for row in read_rows(listing)]
    crossed = [hit for hit in hits if intents[hit["q_new"]] != intents[hit["q_cached"]]]
    print(f"{len(crossed)} of {len(hits)} semantic hits crossed intents. CPU: {time.process_time():.0f} s.")
    for hit in crossed:
        print(f"  {hit['q_new']!r} <- {hit['q_cached']!r}")
    before, after = report.without_truehit, report.with_truehit
    tokens, money = 1 - after.tokens / before.tokens, 1 - after.cost / before.cost
    cells = f"{before.requests:,}", f"${before.cost:.2f}", len(hits), f"{tokens:.1%}", f"{money:.1%}", len(crossed)
    print("|", " | ".join(map(str, cells)), "|")


def mixed_log(trajectories: Path) -> Iterator[Json]:
    """Agent turns, each with two one-off chat requests, so that every cache keeps filling."""
    traffic, numbers = Traffic("gpt-5", 200), count()
    for file in files_in(trajectories):
        for row in traffic.rows(file, print):
            for exchange in traffic.exchanges(row):
                yield {"request": exchange.request, "response": exchange.reply}
                for number in (next(numbers), next(numbers)):
                    yield chat(f"Customer {number}. {POLICY}", f"Where is order {number}?")


def memory(trajectories: Path, folder: Path, megabytes: int = 1000) -> None:
    log, rows = folder / "log.jsonl", 0
    with log.open("wb") as file:
        for row in mixed_log(trajectories):
            rows += bool(file.write(msgspec.json.encode(row) + b"\n"))
            if file.tell() >= megabytes * 10**6:
                break
    process = subprocess.Popen([sys.executable, "-m", "truehit", "replay", log], stdout=subprocess.DEVNULL)
    resident = []
    while process.poll() is None:
        resident += map(int, re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
        time.sleep(0.2)
    peaks = [max(resident[len(resident) * part // 5 : len(resident) * (part + 1) // 5]) // 1024 for part in range(5)]
    cpu = os.times().children_user + os.times().children_system
    print(f"{log.stat().st_size // 10**6} MB, {rows:,} rows, {cpu:.0f} s of CPU. Peak MB in each fifth: {peaks}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or sys.argv[1] not in ("support", "memory"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        {"support": support, "memory": memory}[sys.argv[1]](Path(sys.argv[2]), Path(scratch), *map(int, sys.argv[3:]))
