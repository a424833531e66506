"""Markdown tables, and their places in docs/speed.md."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "speed.md"
Rows = Iterable[Sequence[str]]
"""The first row is the header."""


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def versus(ours: float, theirs: float, *, at_least: float = 0, at_most: float = 0) -> tuple[str, str]:
    """The cells for a ratio and for its target."""
    ratio = ours / theirs
    met = ratio >= at_least if at_least else ratio <= at_most
    target = f"≥ {at_least:g}×" if at_least else f"≤ {at_most:g}×"
    return f"{ratio:.3g}×", f"{target}, {'met' if met else '**missed**'}"


def publish(section: str, rows: Rows) -> None:
    header, *body = rows
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))
    print(table, end="\n\n", flush=True)
    place = re.compile(rf"(?<=<!-- {section} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(place.sub(lambda _: f"{table}\n", PAGE.read_text("utf-8"), count=1), "utf-8")
