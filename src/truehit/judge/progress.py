"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that takes the amount done and a note."""
    console = Console(stderr=True, highlight=False)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[note]}"))
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=total, note="")
        next_line = 0.0

        def show(done: int, note: str) -> None:
            nonlocal next_line
            bar.update(task, completed=done, note=note)
            if bar.disable and time.monotonic() >= next_line:
                console.print(f"{title}: {done}/{total} {note}".rstrip())
                next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

        yield show
