"""Read the verifier's input files."""

import json
from pathlib import Path
from typing import Any

import msgspec

from truehit.errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text)  # Unlike msgspec, it takes the half surrogate pairs that cut output leaves behind.
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: not valid JSON ({error})") from error


def shaped(value: Any, shape: Any, place: object) -> Any:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}") from error
