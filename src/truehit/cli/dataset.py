import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from truehit.cli._judge_options import ModelsDir


def dataset(
    action: Annotated[Literal["seed", "train", "pairs", "validate"], typer.Argument(metavar="ACTION")],
    file: Annotated[Path | None, typer.Argument(help="What pairs and validate read.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .jsonl or .jsonl.gz file to write.")] = None,
    embedder_url: Annotated[
        str,
        typer.Option(
            envvar="TRUEHIT_EMBEDDER_URL",
            metavar="URL",
            help="An OpenAI-compatible base URL, in place of the local embedder. Its key is TRUEHIT_EMBEDDER_KEY.",
        ),
    ] = "",
    embedder_model: Annotated[str, typer.Option(envvar="TRUEHIT_EMBEDDER_MODEL", help="The model at that URL.")] = "",
    embedder_dimensions: Annotated[
        int | None, typer.Option(envvar="TRUEHIT_EMBEDDER_DIMENSIONS", min=1, help="The vector size to ask it for.")
    ] = None,
    models_dir: ModelsDir = None,
) -> None:
    """Build or validate records for the semantic-cache environment.

    \b
    ACTION is one of:
      seed      the 300 seed records, with cosines computed afresh
      train     the train split, from the judge's corpus
      pairs     your pairs: JSONL, JSON or CSV with q_new, q_cached and label
      validate  check a file of records, and name each line at fault

    \b
    Examples:
      truehit dataset pairs pairs.csv -o records.jsonl
      truehit dataset validate records.jsonl
    """
    from truehit.workflows.dataset.build import Endpoint
    from truehit.workflows.dataset.check import describe
    from truehit.workflows.dataset.run import run_dataset

    remote = Endpoint(embedder_url, embedder_model, os.environ.get("TRUEHIT_EMBEDDER_KEY"), embedder_dimensions)
    print(describe(run_dataset(action, file, output, remote, models_dir)))
