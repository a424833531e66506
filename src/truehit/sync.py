"""Run truehit's async code from sync code, whether or not the caller is inside an event loop."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_starting = threading.Lock()


@cache
def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="truehit-loop", daemon=True).start()
    return loop


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_loop.cache_clear)  # A child inherits the loop, but not its thread.


def background_loop() -> asyncio.AbstractEventLoop:
    """One loop for the whole process, so that clients and queues can outlive a single sync call."""
    with _starting:
        return _start_loop()


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(coroutine, background_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # Ctrl-C must stop the work too.
