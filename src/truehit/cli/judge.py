from pathlib import Path
from typing import Annotated

import typer

from truehit.cli._judge_options import JudgeDir, ModelsDir


def judge(
    source: Annotated[
        str, typer.Argument(metavar="FILE|QUESTION", help="A file of pairs (- for stdin), or a question.")
    ],
    cached: Annotated[
        str | None, typer.Argument(metavar="[CACHED_QUESTION]", help="The question in the cache.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each pair.")] = False,
    threshold: Annotated[
        float | None,
        typer.Option(envvar="TRUEHIT_THRESHOLD", help="The least probability served, if not the judge's own."),
    ] = None,
    judge_dir: JudgeDir = None,
    models_dir: ModelsDir = None,
) -> None:
    """Say whether a cached answer would be served, for one pair or a file of them.

    FILE is JSONL, JSON or CSV with q_new and q_cached, and optionally id, case and label (true: safe to serve). With
    labels, a table of safe and unsafe pairs served follows; with --json it goes to standard error.

    \b
    Examples:
      truehit judge "Turn on dark mode" "Turn off dark mode"
      truehit judge pairs.jsonl --json
    """
    from truehit.judge.decisions import decide_with
    from truehit.judge.pairs import Pair, read_checked_pairs
    from truehit.judge.report import print_decisions, print_explanation

    pairs = read_checked_pairs(Path(source)) if cached is None else [Pair(source, cached, id=1)]
    loaded, decisions = decide_with(pairs, judge_dir, models_dir, threshold)
    if cached is None or as_json:
        print_decisions(decisions, as_json=as_json)
    else:
        print_explanation(next(decisions), loaded)
