"""Label, export, train and reload on a new domain, through the real proxy and the real commands.

python -m benchmarks.proof.loop DIR [--judge FOLDER]

DIR holds groups.advising.train.jsonl.gz and groups.advising.test.jsonl.gz: rows of {text, group, family}, where one
group is one request and one family is one kind of request. The files share no family. The set's labels stand in for
the operator's marks. It needs the [train] extra.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.servers import KEY, instant_provider, running
from benchmarks.speed.load import SHED
from tests.support.provider import PATHS, request_for
from truehit.judge.binomial import interval
from truehit.judge.pairs import Pair
from truehit.judge.training.groups import overlap
from truehit.rows import read_rows

TRUEHIT = [sys.executable, "-m", "truehit"]


def draw_pairs(path: Path, count: int) -> list[Pair]:
    """Half are rewordings, a quarter have other names or numbers, and a quarter are other requests in like words."""
    rng, rows = Random(0), [row.fields for row in read_rows(path)]
    families = defaultdict(list)
    for row in rows:
        families[row["family"]].append(row)
    pairs: dict[tuple[str, str], bool] = {}
    while len(pairs) < count:
        kin, kind = rng.choice(list(families.values())), len(pairs) % 4
        new = rng.choice(kin)
        if kind < 3:
            offered = [rng.choice(kin)]
        else:
            offered = [row for row in rng.sample(rows, 200) if row["family"] != new["family"]]
        cached = max(offered, key=lambda row: overlap(row["text"], new["text"]))
        if new["text"] != cached["text"] and (new["group"] == cached["group"]) == (kind < 2):
            pairs[new["text"], cached["text"]] = kind < 2
    return [Pair(*texts, label) for texts, label in pairs.items()]


def call(url: str, body: dict[str, Any] | None = None) -> tuple[Any, Any]:
    data = body and json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(url, data, {"authorization": f"Bearer {KEY}"})) as reply:
        return json.load(reply), reply.headers


@contextmanager
def proxy(data_dir: Path, judge: Path | None) -> Iterator[str]:
    with instant_provider() as provider:
        serve = [*TRUEHIT, "serve", "--upstream", provider.url, "--data-dir", data_dir, *judge_option(judge)]
        with running(serve, "/readyz", TRUEHIT_ADMIN_TOKEN=KEY, TRUEHIT_SEMANTIC_DEADLINE="60s") as server:
            yield server.url


def judge_option(judge: Path | None) -> list[object]:
    return ["--judge", judge] if judge else []


def send(url: str, pairs: list[Pair]) -> list[bool]:
    """Whether each pair's new question got the cached one's answer. Each pair is a user of its own."""
    served = []
    for user, pair in enumerate(pairs):
        for question in (pair.q_cached, pair.q_new):
            _, headers = call(url + PATHS["chat"], request_for("chat", question, user=str(user)))
        assert headers["x-truehit-reason"] not in SHED
        served.append(headers["x-truehit-cache"] == "semantic")
    return served


def mark_all(url: str, pairs: list[Pair]) -> None:
    labels = {(pair.q_new, pair.q_cached): pair.label for pair in pairs}
    for view in ("served", "refused"):
        after = ""
        while after is not None:
            page, _ = call(f"{url}/truehit/api/decisions?view={view}&limit=200{after}")
            for seen in page["items"]:
                call(f"{url}/truehit/api/mark", {"id": seen["id"], "right": labels[seen["q_new"], seen["q_cached"]]})
            after = page["next"] and f"&after={page['next']}"


def truehit(*arguments: object) -> None:
    subprocess.run([*TRUEHIT, *map(str, arguments)], check=True, stdout=sys.stderr)


def share_served(pairs: list[Pair], served: list[bool], label: bool) -> str:
    chosen = [hit for pair, hit in zip(pairs, served, strict=True) if pair.label == label]
    low, high = interval(sum(chosen), len(chosen))
    return f"{sum(chosen)} of {len(chosen)}, {sum(chosen) / len(chosen):.1%} ({low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--judge", type=Path, help="The judge to start from. Default: the shipped one.")
    parser.add_argument("--labelled", type=int, default=1200)
    parser.add_argument("--tested", type=int, default=480)
    parser.add_argument("--steps", type=int, default=32)
    parser.add_argument("--bound", type=float, default=0.02)
    options = parser.parse_args()
    traffic = draw_pairs(options.data / "groups.advising.train.jsonl.gz", options.labelled)
    test = draw_pairs(options.data / "groups.advising.test.jsonl.gz", options.tested)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        train, held_out = work / "train.jsonl", work / "held-out.jsonl"
        with proxy(work / "traffic", options.judge) as url:
            send(url, traffic)
            mark_all(url, traffic)
            truehit("export", train, "--calibration", held_out, "--data-dir", work / "traffic")
        common = ["--max-wrong-rate", options.bound, *judge_option(options.judge), "--out"]
        truehit("calibrate", held_out, *common, work / "calibrated")
        truehit("train", train, "--calibration", held_out, "--steps", options.steps, *common, work / "trained")

        print("| Judge | Safe pairs served | Unsafe pairs served |\n|---|--:|--:|")
        judges = {"As it was": options.judge, "Calibrated": work / "calibrated", "Trained": work / "trained"}
        for name, judge in judges.items():
            with proxy(work / f"test {name}", judge) as url:
                served = send(url, test)
            print(f"| {name} | {share_served(test, served, True)} | {share_served(test, served, False)} |", flush=True)


if __name__ == "__main__":
    main()
