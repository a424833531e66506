"""Errors whose message is meant for the user. The command line prints them without a traceback."""

from importlib import import_module
from types import ModuleType


class TruehitError(Exception):
    """Something the user can put right; the message names the cause."""


class InputError(TruehitError, ValueError):
    """A file, option or argument is not usable."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that needs an optional extra, or name the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise TruehitError(
            f'{error.name} is not installed. In your truehit checkout, run: pip install ".[{extra}]"'
        ) from error
