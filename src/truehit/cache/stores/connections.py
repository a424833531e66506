"""Connections to PostgreSQL that give up on a silent server, and come back when it does."""

import asyncio
import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from truehit.cache.stores.database import StoreUnavailable, T
from truehit.errors import InputError

_DEFAULTS = {"connect_timeout": 2, "keepalives_idle": 30, "application_name": "truehit"}


class Address:
    def __init__(self, url: str) -> None:
        # libpq reads a password with a bare @ or / as part of the host, and its errors quote what it read.
        credentials = url.partition("://")[2].rpartition("@")[0]
        try:
            given = None if set(credentials) & set("@/") else conninfo_to_dict(url)
        except (psycopg.ProgrammingError, UnicodeError):
            given = None
        if given is None:
            raise InputError(
                "the store's URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with libpq's "
                "parameters only, and with any @, / or % in a name or password as %40, %2F or %25"
            )
        self.parameters: dict[str, Any] = {**_DEFAULTS, **given}
        self.name = " ".join(
            ["PostgreSQL", *(f"{key}={given[key]}" for key in ("host", "port", "dbname") if key in given)]
        )


class Session:
    """A connection, with a thread of its own. It is made when first needed, and again after it is lost."""

    def __init__(self, address: Address, settings: Mapping[str, str]) -> None:
        self.thread = ThreadPoolExecutor(1, "truehit-postgres")
        self.last_heard = monotonic()
        self._address, self._settings = address, settings
        self._connection: psycopg.Connection | None = None
        self._socket: socket.socket | None = None

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> psycopg.Cursor:
        return self._cursor().execute(_in_psycopg_style(sql), parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        if rows:
            self._cursor().executemany(_in_psycopg_style(sql), rows)

    def _cursor(self) -> psycopg.Cursor:
        assert self._connection
        self.last_heard = monotonic()
        return self._connection.cursor(binary=True)

    def run(self, work: Callable[["Session"], T]) -> T:
        try:
            if not self._is_connected():
                self._connect()
            return work(self)
        except BaseException as error:
            self.disconnect()  # This also rolls back.
            if isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction):
                cause = str(error).partition("\n")[0]
                raise StoreUnavailable(f"{self._address.name} is unavailable: {cause}") from None
            raise

    def _is_connected(self) -> bool:
        try:
            if self._socket:
                self._socket.recv(1, socket.MSG_PEEK)  # An idle connection hears nothing but a goodbye.
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _connect(self) -> None:
        self.disconnect()
        self._connection = psycopg.connect(**self._address.parameters, autocommit=True)
        self._socket = socket.socket(fileno=socket.dup(self._connection.fileno()))
        self._socket.setblocking(False)
        self._connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in self._settings.items()))

    def interrupt(self) -> None:
        """From any thread, make the statement that is waiting for the server fail."""
        if connected := self._socket:
            with suppress(OSError):
                connected.shutdown(socket.SHUT_RDWR)

    def disconnect(self) -> None:
        for part in (self._socket, self._connection):
            if part:
                part.close()
        self._socket = self._connection = None


class Pool:
    """`patience` is how many seconds a statement may take. The server's own timeout is no help once it hangs."""

    def __init__(self, address: Address, size: int, patience: float, settings: Mapping[str, str]) -> None:
        self._name, self._patience = address.name, patience
        settings = {"statement_timeout": f"{patience}s", **settings}
        self._sessions = [Session(address, settings) for _ in range(size)]
        self._idle: asyncio.LifoQueue[Session] = asyncio.LifoQueue()
        for session in self._sessions:
            self._idle.put_nowait(session)

    async def run(self, work: Callable[[Session], T], *, within: float | None = None) -> T:
        """`within` also bounds the wait for a session and for its connection."""
        try:
            async with asyncio.timeout(within):
                return await asyncio.shield(self._start(await self._idle.get(), work))
        except TimeoutError:
            raise StoreUnavailable(f"{self._name} is unavailable: no answer within {within} s") from None

    def _start(self, session: Session, work: Callable[[Session], T]) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        watchdog: asyncio.TimerHandle

        def watch() -> None:
            nonlocal watchdog
            if monotonic() - session.last_heard >= self._patience:
                session.interrupt()
            watchdog = loop.call_later(self._patience / 4, watch)

        def finish(future: asyncio.Future[T]) -> None:
            watchdog.cancel()
            self._idle.put_nowait(session)
            if not future.cancelled():
                future.exception()  # Whoever asked may have stopped waiting.

        session.last_heard = monotonic()
        watchdog = loop.call_later(self._patience, watch)
        future = loop.run_in_executor(session.thread, session.run, work)
        future.add_done_callback(finish)
        return future

    async def close(self) -> None:
        """The pool can still be used: its sessions would connect again."""
        loop = asyncio.get_running_loop()
        for session in self._sessions:
            session.interrupt()
        await asyncio.gather(*(loop.run_in_executor(each.thread, each.disconnect) for each in self._sessions))


def _in_psycopg_style(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")
