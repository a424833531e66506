"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of options.")]
DataDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where the cache is kept. Default: your user data folder.")
]
StoreUrl = Annotated[
    str | None, typer.Option("--store", metavar="URL", help="A postgresql:// URL, in place of the SQLite file.")
]
