"""Safe and unsafe pairs served on each test set, beside a cosine threshold and the stock model, and their curves.

python -m benchmarks.judge.sets PAIRS_FOLDER --plot docs/judge.png
"""

import random
from pathlib import Path

import numpy as np
import typer

from truehit.judge.cascade import Judge
from truehit.judge.cross_encoder import CrossEncoder
from truehit.judge.decisions import decide
from truehit.judge.embedder import LocalEmbedder
from truehit.judge.folder import DEFAULT_JUDGE, read_settings
from truehit.judge.models import prepared_folder
from truehit.judge.pairs import Pair, read_pairs
from truehit.judge.report import Tally
from truehit.judge.training.groups import offered_pairs
from truehit.rows import read_rows

STOCK_LOG_ODDS = 3.5
"""A probability of entailment of 0.97."""
_MOST_PAIRS = 600


def test_sets(data: Path) -> dict[str, list[Pair]]:
    sets = {
        "cache-pairs.dev": list(read_pairs(data / "cache-pairs.dev.jsonl")),
        "corpus test split": list(offered_pairs("test")),
    }
    for name in ("redis_langcache", "paws_wiki", "semantoneg"):
        rows = [row.fields for row in read_rows(data / f"pairs.{name}.test.jsonl.gz")]
        sample = random.Random(0).sample(rows, min(len(rows), _MOST_PAIRS))
        sets[name] = [Pair(row["a"], row["b"], row["same"]) for row in sample]
    return sets


def print_table(name: str, pairs: list[Pair], served: dict[str, np.ndarray]) -> None:
    tallies = {method: Tally() for method in served}
    for method, tally in tallies.items():
        for pair, outcome in zip(pairs, served[method], strict=True):
            tally.add(pair.case, pair.label, bool(outcome))
    print(f"\n| {name} | Label | {' | '.join(served)} |\n{'|---' * (2 + len(served))}|")
    cases = tallies["truehit"].cases
    for title, chosen in [("**all**", cases), *((case, [case]) for case in cases if case)]:
        for label in (True, False):
            if (cells := [tally.served(label, chosen) for tally in tallies.values()])[0] != "-":
                print(f"| {title} | {'safe' if label else 'unsafe'} | {' | '.join(cells)} |", flush=True)


def draw(path: Path, curves: dict[str, tuple[np.ndarray, dict[str, np.ndarray]]], thresholds: dict[str, float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4 * len(curves), 3.6), layout="constrained")
    for axes, (name, (safe, scores)) in zip(figure.subplots(1, len(curves), sharey=True), curves.items(), strict=True):
        for method, score in scores.items():
            cuts = np.append(np.unique(score)[1:], thresholds[method])[:, None]
            wrong, right = ((score[mask] >= cuts).mean(axis=1) * 100 for mask in (~safe, safe))
            (line,) = axes.plot(wrong[:-1], right[:-1], label=method)
            axes.plot(wrong[-1], right[-1], "o", color=line.get_color(), clip_on=False)
        axes.set_xscale("symlog", linthresh=1)
        ticks = [0, 0.5, 1, 2, 5, 10, 20, 50]
        axes.set_xticks(ticks, map(str, ticks))
        axes.set(title=name, xlabel="Unsafe pairs served (%)", xlim=(0, 60), ylim=(0, 100))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Safe pairs served (%)")
    figure.axes[0].legend(loc="lower right")
    figure.savefig(path, dpi=90)


def main(data: Path, judge_dir: Path = DEFAULT_JUDGE, plot: Path | None = None) -> None:
    judge, embedder = Judge.load(judge_dir), LocalEmbedder.load()
    stock = CrossEncoder(prepared_folder(read_settings(judge_dir).base))
    thresholds = {"truehit": judge.threshold, "Stock model": STOCK_LOG_ODDS, "Cosine": 0.95}
    curves = {}
    for name, pairs in test_sets(data).items():
        decisions = list(decide(pairs, judge, embedder))
        stock_scores = stock.log_odds([(pair.q_new, pair.q_cached) for pair in pairs])
        scores = {
            "truehit": np.array([decision.verdict.probability for decision in decisions]),
            "Stock model": np.array([-99 if score is None else score for score in stock_scores]),
            "Cosine": np.array([decision.cosine or 0 for decision in decisions]),
        }
        print_table(name, pairs, {method: score >= thresholds[method] for method, score in scores.items()})
        curves[name] = np.array([pair.label for pair in pairs]), scores
    if plot:
        draw(plot, dict(list(curves.items())[:3]), thresholds)


if __name__ == "__main__":
    typer.run(main)
