"""Replace repeated lines with references to where the model can read them, and turn those back into lines.

A reference points only at lines that are shown in full, never at another reference, and counts lines as shown.
"""

import re
from typing import NamedTuple

VERBATIM = "[verbatim: the bracketed lines below are the tool's own]"

_MARKER_STARTS = ("[same as line", "[previous line ", "[omitted ", VERBATIM)
_REFERENCE = re.compile(r"\[same as lines? (\d+)(?:-(\d+))? (?:above|of the (call|result) (\d+) back): .*\]", re.DOTALL)
_RUN = re.compile(r"\[previous line (\d+) more times?\]")
_EXIT_STATUS = re.compile(r"[Ee]xit(?:ed with)?[ _](?:code|status):? -?\d+\s*$")
_MIN_GAIN = 60  # In characters. A reference is dearer per character than most output, and it costs attention.
_MIN_FIRST_LINE = 4  # A block starts on a line that says something, so that its quotation finds it.
_QUOTED = 24
_CANDIDATES = 12


class Source(NamedTuple):
    """A call or a result, as the model sees it."""

    kind: str
    number: int
    lines: list[str | None]
    """None stands for a line that no reference may cover: a marker or an exit status."""


def looks_like_marker(line: str) -> bool:
    return line.startswith(_MARKER_STARTS)


class Seen:
    """Every line shown so far. The newest source can be taken back, which restores the state before it exactly."""

    def __init__(self) -> None:
        self._sources: list[Source] = []
        self._counts = {"call": 0, "result": 0}
        self._places: dict[str, list[tuple[Source, int]]] = {}

    def begin(self, kind: str) -> None:
        self._counts[kind] += 1
        self._sources.append(Source(kind, self._counts[kind], []))

    def take_back(self) -> None:
        source = self._sources.pop()
        self._counts[source.kind] -= 1
        for line in source.lines:
            if line is not None and (places := self._places.get(line)):
                places.pop()
                if not places:
                    del self._places[line]

    def show(self, line: str) -> None:
        source = self._sources[-1]
        if looks_like_marker(line) or ("xit" in line and _EXIT_STATUS.search(line)):
            source.lines.append(None)
            return
        if len(line.strip()) >= _MIN_FIRST_LINE:
            self._places.setdefault(line, []).append((source, len(source.lines)))
        source.lines.append(line)

    def shorten(self, lines: list[str]) -> list[str]:
        """Show `lines` as part of the newest source, with references wherever they pay."""
        shown: list[str] = []
        at = 0
        while at < len(lines):
            line, count = lines[at], 1
            if shown and shown[-1] == line and not looks_like_marker(line):
                line, count = _run(lines, at)
            if count == 1 and line in self._places:
                line, count = self._reference(lines, at)
            shown.append(line)
            self.show(line)
            at += count
        return shown

    def _reference(self, lines: list[str], at: int) -> tuple[str, int]:
        count, (source, start) = 0, self._places[lines[at]][-1]
        for candidate, first in self._places[lines[at]][: -_CANDIDATES - 1 : -1]:
            earlier, matched = candidate.lines, 1
            most = min(len(lines) - at, len(earlier) - first)
            while matched < most and earlier[first + matched] == lines[at + matched]:
                matched += 1
            if matched > count:
                count, source, start = matched, candidate, first
        while not lines[at + count - 1].strip():
            count -= 1
        block = lines[at : at + count]
        size = _visible_size(block)
        if size > _MIN_GAIN:
            back = self._counts[source.kind] - source.number + (source.kind == "call")
            where = f"of the {source.kind} {back} back" if back else "above"
            span = f"lines {start + 1}-{start + count}" if count > 1 else f"line {start + 1}"
            opening, closing = _opening(block[0]), _opening(block[-1][::-1])[::-1]
            reference = f"[same as {span} {where}: {opening} ... {closing}]"
            if size - len(reference) >= _MIN_GAIN:
                return reference, count
        return lines[at], 1


def _opening(line: str) -> str:
    """The first few words."""
    start = line.strip()[: _QUOTED + 1]
    words = start.rpartition(" ")[0].rstrip()
    return words if len(start) > _QUOTED and len(words) >= _QUOTED // 3 else start


def _visible_size(block: list[str]) -> int:
    """Indentation is nearly free in tokens, so it does not count."""
    return sum(len(line.strip()) + 4 for line in block)


def _run(lines: list[str], at: int) -> tuple[str, int]:
    end = at + 1
    while end < len(lines) - 1 and lines[end] == lines[at]:
        end += 1
    count = end - at
    marker = f"[previous line {count} more times]"
    return (marker, count) if count > 1 and count * (len(lines[at]) + 1) >= _MIN_GAIN + len(marker) else (lines[at], 1)


def resolve(lines: list[str], shown: dict[str, list[list[str]]]) -> list[str]:
    """The lines that `lines` stand for. `shown` has each call's and each result's lines, the current result last."""
    if lines[0] == VERBATIM:
        return lines[1:]
    full: list[str] = []
    for line in lines:
        if run := _RUN.fullmatch(line):
            full += full[-1:] * int(run[1])
        elif reference := _REFERENCE.fullmatch(line):
            first, last, kind, back = reference.groups()
            source = shown["call"][-int(back)] if kind == "call" else shown["result"][-int(back or 0) - 1]
            full += source[int(first) - 1 : int(last or first)]
        else:
            full.append(line)
    return full
