import sys
from typing import Annotated, Literal

import typer


def compact(
    level: Annotated[
        Literal["lossless", "noise"],
        typer.Argument(help="lossless: control codes and repeats. noise: also installs, progress and passing tests."),
    ] = "lossless",
) -> None:
    """Shorten a tool's output, from standard input to standard output.

    Example: pytest -v 2>&1 | truehit compact noise
    """
    from truehit.compact import compact_text

    # Bytes that are not UTF-8 pass through as they are.
    text = sys.stdin.buffer.read().decode(errors="surrogateescape")
    sys.stdout.buffer.write(compact_text(text, level).encode(errors="surrogateescape"))
