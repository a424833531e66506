"""Run the proxy as a process."""

import asyncio
import multiprocessing
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from truehit.cache.batching import in_daemon_thread
from truehit.errors import TruehitError
from truehit.proxy.admin import admin_token, dashboard_link
from truehit.proxy.app import serving
from truehit.proxy.logs import set_up_logging
from truehit.proxy.settings import Settings
from truehit.proxy.workers import supervise


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise TruehitError(f"cannot listen on {host} port {port}: {error.strerror}. Try another --port") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(settings: Settings) -> None:
    listener = listen(settings.host, settings.port)
    greet = partial(print, greeting(settings, url_of(listener)), flush=True)
    set_up_logging(settings.log_format)
    if settings.workers == 1:
        run_worker(settings, listener, greet)
    else:
        greet()
        supervise(run_worker, settings, listener)


def greeting(settings: Settings, url: str) -> str:
    return (
        f"truehit is listening on {url}. Point a client at it:\n"
        f"  export OPENAI_BASE_URL={url}/v1\n"
        f"  export ANTHROPIC_BASE_URL={url}\n"
        f"Dashboard: {dashboard_link(url, admin_token(settings))}"
    )


def run_worker(settings: Settings, listener: socket.socket, on_start: Callable[[], None] = lambda: None) -> None:
    async def serve_until_signalled() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # On Windows, Ctrl-C cancels this task instead.
                loop.add_signal_handler(number, stop.set)
        if parent := multiprocessing.parent_process():
            # A worker that outlived a killed parent would keep the port.
            asyncio.ensure_future(in_daemon_thread(parent.join)).add_done_callback(lambda _: stop.set())
        async with serving(settings, listener):
            on_start()
            await stop.wait()

    set_up_logging(settings.log_format)
    if sys.platform == "win32":
        asyncio.run(serve_until_signalled())
    else:
        import uvloop

        uvloop.run(serve_until_signalled())
