"""Servers that a benchmark starts on loopback, and stops again."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

KEY = f"sk-{os.urandom(32).hex()}"
"""What the clients send. LiteLLM does not start without a strong key."""


@dataclass
class Server:
    url: str
    pid: int
    seconds_to_ready: float


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command: Sequence[object], ready_path: str, **environment: str) -> Iterator[Server]:
    """Run `command --port N` until the block ends. It counts as ready once `ready_path` answers 200."""
    port = free_port()
    url, started = f"http://127.0.0.1:{port}", time.perf_counter()
    with tempfile.TemporaryFile() as log:
        arguments = [*map(str, command), "--port", str(port)]
        process = subprocess.Popen(arguments, stdout=log, stderr=log, env=os.environ | environment)
        try:
            while not _answers(url + ready_path):
                if process.poll() is not None or time.perf_counter() - started > 600:
                    log.seek(0)
                    raise SystemExit(f"{command[0]} did not start:\n{log.read().decode()[-2000:]}")
                time.sleep(0.02)
            yield Server(url, process.pid, time.perf_counter() - started)
        finally:
            process.kill()
            process.wait()


@contextmanager
def truehit(upstream: str, *options: object) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as data_dir:
        command = [sys.executable, "-m", "truehit", "serve", "--upstream", upstream, "--data-dir", data_dir, *options]
        with running(command, "/readyz") as server:
            yield server


def instant_provider() -> AbstractContextManager[Server]:
    return running([sys.executable, "-m", "benchmarks.speed.provider"], "/")


def _answers(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False
