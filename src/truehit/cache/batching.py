"""Keeps model work off the event loop, in batches, and refuses what could not be done in time."""

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from time import monotonic
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Overloaded(Exception):
    """The work was not started, because too much is waiting."""


class Batcher(Generic[Item, Result]):
    """Runs one batch at a time. What arrives meanwhile forms the next."""

    def __init__(self, work: Callable[[list[Item]], Awaitable[list[Result]]], *, size: int, max_waiting: int) -> None:
        self._work, self._size, self._max_waiting = work, size, max_waiting
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self._runner: asyncio.Task[None] | None = None

    @property
    def idle(self) -> bool:
        return self._runner is None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        if len(self._waiting) >= self._max_waiting:
            raise Overloaded
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        self._runner = self._runner or asyncio.create_task(self._run())
        return future

    def close(self) -> None:
        if self._runner:
            self._runner.cancel()

    async def _run(self) -> None:
        while self._waiting:
            taken = (self._waiting.popleft() for _ in range(min(self._size, len(self._waiting))))
            batch = [(item, future) for item, future in taken if not future.done()]
            try:
                results = await self._work([item for item, _ in batch]) if batch else []
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
        self._runner = None


class Admission:
    """Lets a burst queue up, but keeps a queue short once it stops draining, as CoDel does for packets."""

    def __init__(self, *, burst: int = 32, steady: int = 7, patience: float = 1.0) -> None:
        self._burst, self._steady, self._patience = burst, steady, patience
        self._inside = 0
        self._refusing = False
        self._last_calm = monotonic()

    @property
    def idle(self) -> bool:
        return not self._inside

    def __enter__(self) -> None:
        # Once it has had to refuse, the queue must halve before it is trusted with a burst again.
        if self._inside < (self._steady // 2 if self._refusing else self._steady):
            self._last_calm, self._refusing = monotonic(), False
        if self._inside >= (self._burst if monotonic() - self._last_calm < self._patience else self._steady):
            self._refusing = True
            raise Overloaded
        self._inside += 1

    def __exit__(self, *_: object) -> None:
        self._inside -= 1


async def in_daemon_thread(work: Callable[[], Result]) -> Result:
    """Like asyncio.to_thread, for work such as a download that must not keep the process from exiting."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
