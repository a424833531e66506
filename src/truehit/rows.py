"""Reads a user's rows from JSONL, JSON or CSV, plain or gzipped, and names the line at fault."""

import csv
import gzip
import json
import re
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from truehit.errors import InputError

_SEPARATORS = ",;\t|"
_UNDECODED = re.compile("[\udc80-\udcff]")
_OPENS_A_DOCUMENT = re.compile(r'\[\s*(?:$|[{"\]])|\{$')  # Unlike "[INFO] started".
_TITLE_LINES = 20  # How far down a table's header may be.

csv.field_size_limit(2**31 - 1)


class Row(NamedTuple):
    fields: dict[str, Any]
    """Top-level names are in lower case, with underscores for spaces and hyphens. A table's values are strings."""
    place: str
    """Such as "pairs.csv, line 7"."""

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")


Skip = Callable[[InputError], None]


def _stop(error: InputError) -> None:
    raise error from None


def read_rows(
    path: Path, *, columns: Collection[str] = (), bare: Sequence[str] = (), skip: Skip = _stop
) -> Iterator[Row]:
    """Yield the rows of a file, or of standard input for "-". Only a JSON array is held in memory whole.

    A table's header is its first line that has all of `columns`. Empty rows are skipped.
    `skip` is given the error of each bad row, and reading goes on if it returns.
    With `bare`, a header needs one of those names, and a line of text or a JSON string is a row with the first.
    """
    try:
        with _open(path) as file:
            lines = _text_lines(path, file, skip)
            first = next((line for line in lines if line[1].strip()), None)
            if first is None:
                return
            lines_again = chain([first], lines)
            suffixes, opening = {suffix.lower() for suffix in path.suffixes}, first[1].strip()
            is_json = opening[0] in "[{"
            if bare:
                is_json = is_json and (".txt" not in suffixes or opening.startswith('{"'))
                is_json = is_json or bool({".json", ".jsonl", ".ndjson"} & suffixes)
            if {".csv", ".tsv"} & suffixes or not (is_json or bare):
                yield from _table_rows(path, lines_again, columns, bare, skip)
            elif not is_json:
                yield from (
                    Row({bare[0]: line.strip()}, f"{path}, line {n}") for n, line in lines_again if line.strip()
                )
            elif _OPENS_A_DOCUMENT.match(opening):
                text = "\n" * (first[0] - 1) + "".join(line for _, line in lines_again)
                yield from _document_rows(path, text, bare, skip)
            else:
                yield from _line_rows(path, lines_again, bare, skip)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _open(path: Path) -> TextIO:
    if str(path) == "-":
        return open(sys.stdin.fileno(), encoding="utf-8-sig", errors="surrogateescape", closefd=False)
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="surrogateescape")
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


def _text_lines(path: Path, file: TextIO, skip: Skip) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file, 1):
        if "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
            advice = "Save it as UTF-8 (in a spreadsheet, as CSV UTF-8)"
            skip(InputError(f"{path}, line {number} is not UTF-8 text. {advice}"))
            line = "\n"
        yield number, line


def _name(column: str) -> str:
    return re.sub(r"[\s-]+", "_", column.strip().lower())


def _parse(path: Path, text: str, line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {line + error.lineno - 1}: not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, line {line}: the JSON is nested too deeply or has too long a number") from None


def _object_row(value: Any, place: str, bare: Sequence[str]) -> Row:
    if bare and isinstance(value, str):
        return Row({bare[0]: value}, place)
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected a JSON object")
    return Row({_name(key): item for key, item in value.items()}, place)


def _line_rows(path: Path, lines: Iterable[tuple[int, str]], bare: Sequence[str], skip: Skip) -> Iterator[Row]:
    for number, line in lines:
        if line.strip():
            try:
                yield _object_row(_parse(path, line, number), f"{path}, line {number}", bare)
            except InputError as error:
                skip(error)


def _document_rows(path: Path, text: str, bare: Sequence[str], skip: Skip) -> Iterator[Row]:
    document = _parse(path, text, 1)
    for number, value in enumerate(document if isinstance(document, list) else [document], 1):
        try:
            yield _object_row(value, f"{path}, item {number}", bare)
        except InputError as error:
            skip(error)


def _find_header(
    path: Path, top: list[tuple[int, str]], columns: Collection[str], bare: Sequence[str]
) -> tuple[int, str, list[str]]:
    for index, (_, line) in enumerate(top):
        separator = max(_SEPARATORS, key=line.count)
        names = [_name(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
        has_columns = set(columns) <= set(names) and any(name in bare if bare else name for name in names)
        if has_columns and not line.lower().startswith("sep="):
            return index, separator, names
    wanted = f"one of the columns {', '.join(bare)}" if bare else f"the columns {', '.join(columns)}"
    raise InputError(f"{path}: expected JSON objects, or a table whose header has {wanted}")


def _table_rows(
    path: Path, lines: Iterator[tuple[int, str]], columns: Collection[str], bare: Sequence[str], skip: Skip
) -> Iterator[Row]:
    top = list(islice(lines, _TITLE_LINES))
    index, separator, names = _find_header(path, top, columns, bare)
    header_line = top[index][0]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}, line {header_line}: the column {repeated[0]} appears twice")
    body = (line for _, line in chain(top[index + 1 :], lines))
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                skip(InputError(f"{path}, line {line}: more cells than columns; quote text that holds {separator!r}"))
            elif any(cell.strip() for cell in cells) and [_name(cell) for cell in cells] != names:
                fields = {name: cell for name, cell in zip(names, cells, strict=False) if name}
                yield Row(fields, f"{path}, line {line}")
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is out of place ({error})") from None
