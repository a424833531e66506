"""A private PostgreSQL server on loopback, which a test or a benchmark may stop, freeze and start again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

PROGRAMS_VARIABLE = "TEST_POSTGRES_BIN"
"""The folder with initdb and pg_ctl, of an installation that has pgvector."""
_USER = "nobody" if os.name == "posix" and os.geteuid() == 0 else None


class PrivatePostgres:
    def __init__(self, folder, settings):
        self._data = Path(folder) / "data"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        password = os.urandom(12).hex()
        self.url = f"postgresql://truehit:{password}@127.0.0.1:{port}/postgres"
        (password_file := Path(folder) / "password").write_text(password)
        self._run(
            "initdb", "--no-sync", "-U", "truehit", "-A", "scram-sha-256", "--pwfile", password_file, "-E", "UTF8"
        )
        settings = {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": "", **settings}
        lines = (f"{name} = '{value}'\n" for name, value in settings.items())
        (self._data / "postgresql.auto.conf").write_text("".join(lines))

    def start(self):
        self._run("pg_ctl", "start", "-l", self._data / "server.log")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash."""
        self._run("pg_ctl", "stop", "-m", mode)

    @contextmanager
    def frozen(self):
        """The server keeps its connections open, and answers nothing."""
        self._signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(signal.SIGCONT)

    def _signal(self, number):
        server = (self._data / "postmaster.pid").read_text().split()[0]
        os.kill(int(server), number)
        for child in subprocess.check_output(["pgrep", "-P", server]).split():
            with suppress(ProcessLookupError):
                os.kill(int(child), number)

    def _run(self, program, *arguments):
        command = [Path(os.environ[PROGRAMS_VARIABLE]) / program, *arguments, "-D", self._data]
        subprocess.run(command, user=_USER, cwd=self._data.parent, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def private_postgres(**settings):
    """A running server with these settings. It and its files are gone when the block ends."""
    with tempfile.TemporaryDirectory() as folder:
        if _USER:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, _USER)
        server = PrivatePostgres(folder, settings)
        server.start()
        try:
            yield server
        finally:
            with suppress(subprocess.CalledProcessError):
                server.stop("immediate")
