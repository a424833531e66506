from pathlib import Path
from typing import Annotated

import typer

from truehit.cli._judge_options import JudgeDir, MaxWrongRate, ModelsDir
from truehit.errors import import_extra


def train(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Your pairs: JSONL, JSON or CSV with q_new, q_cached and label.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The judge folder to write.")] = Path("my-judge"),
    open_set: Annotated[
        list[Path] | None, typer.Option(metavar="FILE|DIR", help="An open data set, or a folder of them. Repeatable.")
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Labelled pairs that set the threshold, in place of the corpus's."),
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Each learns from the hardest 32 of 96 pairs.")] = 150,
    learning_rate: Annotated[float, typer.Option(min=0, max=0.1, help="The peak learning rate.")] = 3e-4,
    from_base: Annotated[bool, typer.Option("--from-base", help="Start from the judge's untuned base model.")] = False,
    max_wrong_rate: MaxWrongRate = 0.003,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or mps. By default a GPU if there is one.")] = None,
    judge_dir: JudgeDir = None,
    models_dir: ModelsDir = None,
) -> None:
    """Fine-tune the judge on the built-in corpus and your own pairs, then calibrate it. Needs the [train] extra.

    After an interruption, the same command resumes.

    \b
    Example:
      truehit train pairs.jsonl --out my-judge && truehit serve --judge my-judge
    """
    from truehit.judge.folder import DEFAULT_JUDGE

    result = import_extra("truehit.judge.training.run", "train").train_judge(
        out,
        start=judge_dir or DEFAULT_JUDGE,
        from_base=from_base,
        pair_files=files or (),
        open_sets=open_set or (),
        calibration_file=calibration,
        steps=steps,
        learning_rate=learning_rate,
        max_wrong_rate=max_wrong_rate,
        device=device,
        models_dir=models_dir,
    )
    print(result)
    print(f"Use it with: truehit serve --judge {out}")
