"""Derive a sync function, with the same signature, from an async one."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from truehit.sync import run_sync

P = ParamSpec("P")
T = TypeVar("T")


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_sync(function(*args, **kwargs))

    call.__name__ = function.__name__.removeprefix("a")
    call.__qualname__ = function.__qualname__.removesuffix(function.__name__) + call.__name__
    return call
