"""Options that the judge's commands share."""

from pathlib import Path
from typing import Annotated

import typer

JudgeDir = Annotated[
    Path | None,
    typer.Option(
        "--judge", envvar="TRUEHIT_JUDGE", metavar="DIR", help="A judge folder, in place of the built-in judge."
    ),
]
ModelsDir = Annotated[
    Path | None, typer.Option(envvar="TRUEHIT_MODELS_DIR", metavar="DIR", help="Where the models are kept.")
]
MaxWrongRate = Annotated[
    float, typer.Option(metavar="SHARE", help="The largest share of unsafe pairs that may be served; 0.005 is 0.5%.")
]
