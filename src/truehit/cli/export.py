import sys
from pathlib import Path
from typing import Annotated

import typer

from truehit.cli._options import Config, DataDir, StoreUrl


def export(
    out: Annotated[Path | None, typer.Argument(help="A .jsonl or .jsonl.gz file. Default: standard output.")] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Set a share of the pairs aside in this file, for calibration.")
    ] = None,
    calibration_share: Annotated[float, typer.Option(min=0, max=1, metavar="SHARE")] = 0.5,
    by: Annotated[
        list[str] | None, typer.Option(metavar="operator|caller|llm", help="Only their labels. Repeatable.")
    ] = None,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Only this namespace's pairs.")] = None,
    data_dir: DataDir = None,
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Write the pairs that were marked right or wrong, to train and calibrate the judge on your own traffic.

    \b
    Example:
      truehit export train.jsonl --calibration held-out.jsonl
      truehit train train.jsonl --calibration held-out.jsonl --out my-judge
    """
    from truehit.proxy.settings import load_settings
    from truehit.workflows.export import LABELLERS, export_pairs

    summaries = export_pairs(
        load_settings(config, data_dir=data_dir, store=store),
        None if out == Path("-") else out,
        calibration=calibration,
        calibration_share=calibration_share,
        labelled_by=[name.lower() for name in by or LABELLERS],
        namespace=namespace,
    )
    print(*summaries, sep="\n", file=sys.stderr)
