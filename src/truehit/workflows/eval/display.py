"""What `truehit eval` prints."""

import msgspec
from rich import box
from rich.console import Console
from rich.table import Column, Table
from semantic_cache.reward import METRICS

from truehit.errors import TruehitError
from truehit.workflows.eval.run import EvalReport
from truehit.workflows.eval.scores import Estimate, JudgeReport, Scores
from truehit.workflows.stats import money

ERRORS_SHOWN = 3


def print_report(report: EvalReport, *, as_json: bool) -> None:
    """Raises after printing if a judge answered nothing at all, so that the exit status tells of it."""
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(report)).decode())
    else:
        _print_tables(report)
    for name, judge in report.judges.items():
        if not judge.scored:
            raise TruehitError(f"every call to {name} failed. {next(iter(judge.errors))}")


def _print_tables(report: EvalReport) -> None:
    # Case names and error messages are users' and servers' text, so none of it is markup.
    console = Console(markup=False, highlight=False, emoji=False, width=1000)
    console.print(
        f"{report.records:,} records × {report.rollouts_per_record} rollouts, {report.reward} reward."
        " ± is one standard error; failed calls are not scored.\n"
    )
    console.print(_table("", {name: _overall(judge) for name, judge in report.judges.items()}))
    per_case = {
        name: {case: _of_case(scores) for case, scores in judge.cases.items()} for name, judge in report.judges.items()
    }
    console.print()
    console.print(_table("reward (wrong serves)", per_case))
    for name, judge in report.judges.items():
        for error, count in list(judge.errors.items())[:ERRORS_SHOWN]:
            console.print(f"{name}, {count} failed: {error}")


def _table(corner: str, columns: dict[str, dict[str, str]]) -> Table:
    headers = (Column(name, justify="right") for name in columns)
    table = Table(corner, *headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in next(iter(columns.values())):
        table.add_row(row, *(cells[row] for cells in columns.values()))
    return table


def _overall(judge: JudgeReport) -> dict[str, str]:
    tokens = (judge.tokens.input_tokens, judge.tokens.output_tokens) if judge.tokens else (0, 0)
    counts = {
        "wrong serves": judge.wrong_serves,
        "missed hits": judge.missed_hits,
        "unparseable": judge.unparseable,
        "cut off": judge.cut_off,
        "failed calls": judge.failed_calls,
        "input tokens": tokens[0],
        "output tokens": tokens[1],
    }
    return {
        "reward": _shown(judge.reward),
        "share of perfect": "-" if judge.share_of_perfect is None else f"{judge.share_of_perfect:.1%}",
        **{metric: _shown(judge.metrics[metric]) for metric in METRICS},
        **{f"pass@{k}": _shown(value) for k, value in judge.pass_at_k.items()},
        **{f"pass_all@{k}": _shown(value) for k, value in judge.pass_all_at_k.items()},
        **{name: "unknown" if count is None else f"{count:,}" for name, count in counts.items()},
        "cost": money(judge.cost),
    }


def _of_case(scores: Scores) -> str:
    return f"{_shown(scores.reward)} ({scores.wrong_serves})"


def _shown(value: Estimate) -> str:
    if value.mean is None:
        return "-"
    return f"{value.mean:.3f}" + ("" if value.standard_error is None else f" ±{value.standard_error:.3f}")
