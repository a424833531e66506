"""Several worker processes on one listening socket."""

import multiprocessing
import signal
import socket
import sys
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from time import monotonic

from truehit.cache.faults import log
from truehit.errors import TruehitError
from truehit.proxy.settings import Settings

Worker = Callable[[Settings, socket.socket], None]
_FAILED_AT_START_SECONDS = 10


def supervise(worker: Worker, settings: Settings, listener: socket.socket) -> None:
    """Keep `settings.workers` processes running until a signal comes, then let each drain."""
    context = multiprocessing.get_context("spawn")
    started: dict[BaseProcess, float] = {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while True:
            while len(started) < settings.workers:
                process: BaseProcess = context.Process(target=_work, args=(worker, settings, listener))
                process.start()
                started[process] = monotonic()
            wait([process.sentinel for process in started])
            for process in [process for process in started if not process.is_alive()]:
                age = monotonic() - started.pop(process)
                if process.exitcode == 1 and age < _FAILED_AT_START_SECONDS:
                    raise TruehitError("a worker could not start; see above")
                log.warning("A worker ended with status %s. Starting another", process.exitcode)
    except KeyboardInterrupt:
        pass
    finally:
        listener.close()
        for process in started:
            process.terminate()
        for process in started:
            process.join()


def _work(worker: Worker, settings: Settings, listener: socket.socket) -> None:
    try:
        worker(settings, listener)
    except (TruehitError, OSError) as error:
        sys.exit(f"truehit: {error}")
