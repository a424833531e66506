"""Connections to PostgreSQL that give up on a silent server, and come back when it does."""

import asyncio
import socket
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from truehit.cache.stores.database import StoreUnavailable, T
from truehit.errors import InputError

_DEFAULTS = {"connect_timeout": 2, "keepalives_idle": 30, "application_name": "truehit"}
_SETTINGS = {
    # Every statement has its index, and a plan made while a table was empty must not scan it once it is full.
    "enable_seqscan": "off",
    "jit": "off",
    "lock_timeout": "5s",
    # A host that hangs in a transaction must not keep the others from writing.
    "idle_in_transaction_session_timeout": "10s",
}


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
        self.parameters: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        self.name = " ".join(
            ["PostgreSQL", *(f"{key}={given[key]}" for key in ("host", "port", "dbname") if key in given)]
        )


class Session:
    """A connection, with a thread of its own. It is made when first needed, and again after it is lost."""

    def __init__(self, address: Address, patience: float) -> None:
        self.thread = ThreadPoolExecutor(1, "truehit-postgres")
        self.last_heard = monotonic()
        self._address = address
        self._settings = {**_SETTINGS, "statement_timeout": f"{patience}s"}
        self._connection: psycopg.Connection | None = None
        self._socket: socket.socket | None = None

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> psycopg.Cursor:
        return self._cursor().execute(_in_psycopg_style(sql), _storable(parameters))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        if rows:
            self._cursor().executemany(_in_psycopg_style(sql), map(_storable, rows))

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

    def __init__(self, address: Address, size: int, patience: float) -> None:
        self.is_open = False
        self._name, self._patience = address.name, patience
        self._last_answer = float("-inf")
        self._sessions = [Session(address, patience) for _ in range(size)]
        self._idle: asyncio.LifoQueue[Session] = asyncio.LifoQueue()
        for session in self._sessions:
            self._idle.put_nowait(session)

    async def run(self, work: Callable[[Session], T]) -> T:
        session = await self._idle.get()
        if not self.is_open:
            self._idle.put_nowait(session)
            raise StoreUnavailable(f"{self._name} is not open")
        return await asyncio.shield(self._start(session, work))

    async def run_promptly(self, work: Callable[[Session], T]) -> T:
        """Waits in a queue or for a connection only while the server keeps answering others."""
        running = asyncio.create_task(self.run(work))
        try:
            while not (await asyncio.wait([running], timeout=self._patience))[0]:
                if monotonic() - self._last_answer >= self._patience:
                    raise StoreUnavailable(f"{self._name} is unavailable: no answer within {self._patience} s")
            return running.result()
        finally:
            running.cancel()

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
            if not future.cancelled() and not future.exception():
                self._last_answer = monotonic()

        session.last_heard = monotonic()
        watchdog = loop.call_later(self._patience, watch)
        future = loop.run_in_executor(session.thread, session.run, work)
        future.add_done_callback(finish)
        return future

    async def close(self) -> None:
        self.is_open = False
        loop = asyncio.get_running_loop()
        for session in self._sessions:
            session.interrupt()
        await asyncio.gather(*(loop.run_in_executor(each.thread, each.disconnect) for each in self._sessions))


def _storable(parameters: Sequence[Any]) -> list[Any]:
    """PostgreSQL refuses a NUL in text, and one odd namespace must not fail a whole batch for ever."""
    return [value.replace("\0", "\N{SYMBOL FOR NULL}") if type(value) is str else value for value in parameters]


def _in_psycopg_style(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")
