"""The real binary, run in a folder of its own."""

import json
import os
import re
import signal
import subprocess
import textwrap
from pathlib import Path
from urllib.parse import urlsplit

from .client import Connection, curl
from .waiting import PATIENCE, wait_until

BINARY = Path(os.environ.get("WEIR") or Path(__file__).parents[3] / "build/weir").resolve()
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
INHERITED = ("PATH", "LD_LIBRARY_PATH", "TMPDIR", "GCOV_PREFIX")


def _environment(folder):
    """Nothing of the user's own proxy, zone or weir set-up reaches a test."""
    env = {name: os.environ[name] for name in INHERITED if name in os.environ}
    env.update(HOME=str(folder), XDG_CONFIG_HOME=str(folder / "xdg-config"), TZ="UTC",
               XDG_STATE_HOME=str(folder / "xdg-state"), LC_ALL="C.UTF-8",
               G_SLICE="always-malloc", G_DEBUG="fatal-criticals")
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        env[name] = f"log_path={folder}/sanitizer:print_stacktrace=1:{os.environ.get(name, '')}"
    env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"  # libfaketime is loaded first
    return env


class Weir:
    """
    One state folder and configuration, and the `weir serve` that runs on them. Until start(),
    `env`, `listen`, `options` and `wrapper` (a command that execs weir) may be changed.
    """

    def __init__(self, folder, config=None, *, options=(), env=None, listen="127.0.0.1:0",
                 wrapper=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.state = folder / "state"
        self.config_file = folder / "weir.conf"
        self.options, self.listen, self.wrapper = list(options), listen, list(wrapper)
        self.env = _environment(folder) | (env or {})
        self.process = self.host = self.port = self.address = None
        self._log_file = folder / "stderr"
        self._log_file.touch()
        self._commands = []
        if config is not None:
            self.configure(config)

    def configure(self, config):
        self.config_file.write_text(textwrap.dedent(config).lstrip("\n") + "\n")

    # The server

    def start(self):
        """Returns when weir listens. Its port is a new one each time."""
        offset = len(self.log)
        with self._log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*map(str, self.wrapper), *self.command("serve")], env=self.env, cwd=self.folder,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        match = self.wait_for_log(r"listening on (?:http://)?(\S+):(\d+)\D", offset)
        self.host, self.port = match[1].strip("[]"), int(match[2])
        self.address = f"{match[1]}:{match[2]}"
        return self

    def stop(self):
        """SIGTERM, which must end in status 0."""
        self.process.terminate()
        self.wait_for_exit()

    def wait_for_exit(self, expected=0):
        process, self.process = self.process, None
        try:
            status = process.wait(PATIENCE)
        finally:
            process.kill()
        assert status == expected, f"weir ended with status {status}"

    def kill(self):
        """kill -9."""
        self.process.kill()
        self.wait_for_exit(-signal.SIGKILL)

    def restart(self, crash=False):
        (self.kill if crash else self.stop)()
        return self.start()

    def reload(self, config=None):
        """Returns when the new configuration is in force."""
        if config is not None:
            self.configure(config)
        self.run("reload")

    @property
    def log(self):
        """All that the server has printed, over all its starts."""
        return self._log_file.read_text(errors="replace")

    def wait_for_log(self, pattern, offset=0):
        def found():
            ended = self.process and self.process.poll() is not None
            match = re.search(pattern, self.log[offset:])
            assert match or not ended, f"weir ended:\n{self.log[offset:]}"
            return match
        return wait_until(found, f"{pattern!r} in the log")

    def close(self):
        """Ends all that was started. Fails on an unclean exit or a sanitizer's report."""
        for command in self._commands:
            command.kill()
            command.wait()
        try:
            if self.process:
                self.stop()
        finally:
            reports = [path.read_text() for path in self.folder.glob("sanitizer.*")]
            for text in [self.log, *reports]:
                assert not SANITIZER_REPORT.search(text), text

    # Commands

    def command(self, name, *arguments):
        config = ["-c", self.config_file] if self.config_file.exists() else []
        listen = ["--listen", self.listen] if self.listen else []
        words = [BINARY, name, *config, "--state", self.state, *listen, *self.options, *arguments]
        return [str(word) for word in words]

    def spawn(self, name, *arguments, env=None, **options):
        """Starts a command, with its output piped as text, and returns the subprocess.Popen."""
        options = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                       text=True, cwd=self.folder) | options
        process = subprocess.Popen(
            self.command(name, *arguments), env=self.env | (env or {}), **options)
        self._commands.append(process)
        return process

    def run(self, name, *arguments, status=0, **options):
        """Runs a command, which must end with `status` unless that is None."""
        process = self.spawn(name, *arguments, **options)
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert not SANITIZER_REPORT.search(str(stderr)), stderr
        assert status in (None, process.returncode), f"status {process.returncode}: {stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    # Requests

    def url(self, target="/"):
        return f"http://{self.address}{target}"

    def connect(self):
        return Connection(self.host, self.port)

    def send(self, url, method="GET", headers=None, body=None):
        """
        Sends a request, and returns the Connection on which its response() will come. An http
        URL goes by proxy, an https one by CONNECT, and a path to weir itself.
        """
        connection = self.connect()
        if url.startswith("https://"):
            parts = urlsplit(url)
            connection.tunnel(parts.netloc if parts.port else f"{parts.netloc}:443")
            connection.start_tls(self.state / "ca.pem", parts.hostname)
            url = url.removeprefix(f"https://{parts.netloc}")
        return connection.send(url, method, headers, body)

    def request(self, method, url, headers=None, body=None):
        with self.send(url, method, headers, body) as connection:
            return connection.response()

    def get(self, url, headers=None):
        return self.request("GET", url, headers)

    def curl(self, *arguments):
        """The real curl, with weir as its proxy."""
        return curl("--proxy", self.url(""), "--cacert", self.state / "ca.pem", *arguments)

    def status(self):
        return json.loads(self.get("/_weir/status").body)

    def waiting(self):
        """How many requests are queued at the gates."""
        return sum(gate["queued"] for gate in self.status()["gates"])
