"""A real PostgreSQL server on loopback, in a folder of its own."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from .waiting import PATIENCE, wait_until

PASSWORD = "planted-db-password"


def _programs():
    """Debian keeps the server's programs off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


def _free_port():
    """Below the range that the kernel hands out, so that it stays free while the server is down."""
    for port in itertools.count(10000 + os.getpid() * 7 % 20000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
                return port
            except OSError:
                continue


class Postgres:
    """`url` names an empty database. Commits are synced only if `durable`."""

    PROGRAMS = _programs()

    def __init__(self, durable=False):
        # The server refuses to run as root, and pytest's folders are closed to other users.
        self._user = dict(user=65534, group=65534, extra_groups=[]) if os.geteuid() == 0 else {}
        self.folder = Path(tempfile.mkdtemp(prefix="weir-postgres-"))
        self.data = self.folder / "data"
        self.port = _free_port()
        self.process = None
        self.database = "postgres"
        self._durable = durable
        self._frozen = []
        self._numbers = itertools.count()
        if self._user:
            os.chown(self.folder, self._user["user"], self._user["group"])
        (self.folder / "password").write_text(PASSWORD)
        (self.folder / "password").chmod(0o644)
        self._run("initdb", "--no-sync", "--locale=C", "--encoding=UTF8", "--username=weir",
                  "--auth=password", "--pwfile=password", self.data)

    def _run(self, program, *arguments, check=True):
        done = subprocess.run([self.PROGRAMS / program, *arguments], cwd=self.folder, env={},
                              capture_output=True, text=True, timeout=PATIENCE, **self._user)
        assert not check or done.returncode == 0, done.stderr
        return done

    @property
    def url(self):
        return f"postgresql://weir:{PASSWORD}@127.0.0.1:{self.port}/{self.database}"

    def sql(self, statement):
        """The rows, a line each, with | between columns."""
        return self._run("psql", "-XAtq", "-c", statement, self.url).stdout.strip()

    def new_database(self):
        """Makes `url` name another empty database."""
        name = f"test{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        self.database = name

    def start(self):
        settings = dict(listen_addresses="127.0.0.1", port=self.port, unix_socket_directories="",
                        fsync="on" if self._durable else "off", shared_buffers="32MB")
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.PROGRAMS / "postgres", "-D", self.data,
                 *(f"--{name}={value}" for name, value in settings.items())],
                cwd=self.folder, env={}, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                **self._user)
        wait_until(self._is_ready, "PostgreSQL to start")
        return self

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self._run("pg_isready", "-d", self.url, check=False).returncode == 0

    def stop(self, crash=False):
        """A crash skips the checkpoint, so that the next start must recover."""
        self.thaw()
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait(PATIENCE)
        self.process = None

    def freeze(self):
        """Stops all the server's processes: connections stay open, and nothing answers."""
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: "\nState:\tT" in Path(f"/proc/{pid}/status").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        self._frozen = [*map(int, children), pid]
        for child in self._frozen:
            os.kill(child, signal.SIGSTOP)

    def thaw(self):
        for pid in self._frozen:
            os.kill(pid, signal.SIGCONT)
        self._frozen = []

    def close(self):
        if self.process:
            self.stop(crash=True)
        shutil.rmtree(self.folder)
