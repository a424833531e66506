from pathlib import Path
from typing import Annotated

import typer

from truehit.cli._judge_options import JudgeDir, MaxWrongRate, ModelsDir


def calibrate(
    file: Annotated[Path, typer.Argument(help="JSONL, JSON or CSV with q_new, q_cached and label (true: safe).")],
    max_wrong_rate: MaxWrongRate = 0.005,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a judge folder, with its probabilities fitted anew.")
    ] = None,
    judge_dir: JudgeDir = None,
    models_dir: ModelsDir = None,
) -> None:
    """Find the threshold that keeps wrong serves within a bound on your own labelled pairs.

    The bound holds with 95% confidence, which takes at least 3 / SHARE unsafe pairs.

    \b
    Example:
      truehit calibrate pairs.jsonl --max-wrong-rate 0.01 --out my-judge
    """
    from truehit.judge import calibration
    from truehit.judge.folder import DEFAULT_JUDGE
    from truehit.judge.pairs import read_pairs

    pairs = list(read_pairs(file, labelled=True))
    result = calibration.calibrate(judge_dir or DEFAULT_JUDGE, pairs, max_wrong_rate, out=out, models_dir=models_dir)
    print(result)
    same_judge = f"--judge {judge_dir} " if judge_dir else ""
    print(
        "Use it with: truehit serve",
        f"--judge {out}" if out else f"{same_judge}--threshold {result.settings.threshold:g}",
    )
