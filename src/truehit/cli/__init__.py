"""The command line. Each public module here holds one command, a function with the module's name.

A command imports what it needs inside its function, which keeps `truehit --help` quick.
"""

import io
import pkgutil
import sys
from importlib import import_module

import typer

from truehit.errors import TruehitError

app = typer.Typer(
    help="Cut LLM bills without serving wrong answers.",
    epilog="Example: truehit serve --port 8787",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)

for _module in pkgutil.iter_modules(__path__):
    if not _module.name.startswith("_"):
        app.command(_module.name)(getattr(import_module(f"{__name__}.{_module.name}"), _module.name))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A redirected one may have a code page that lacks the user's text.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="truehit")
    except (TruehitError, OSError) as error:
        sys.exit(f"truehit: {error}")
