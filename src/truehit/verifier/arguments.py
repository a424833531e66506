"""Checks on what callers pass, made before anything is paid for."""

from collections.abc import Iterable, Mapping

from truehit.errors import InputError


def require_text(name: str, value: object) -> None:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{name} must be a string that is not empty.")


def require_texts(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of strings, not a {type(values).__name__}.")
    if not (texts := list(values)):
        raise InputError(f"{name} must not be empty.")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"{name} must be strings, but item {index} is a {type(text).__name__}.")
    return texts


def require_count(name: str, value: object) -> None:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
