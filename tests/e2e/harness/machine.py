"""A machine that misbehaves for one weir alone: a false clock, and mounts of its own."""

import subprocess
import time
from pathlib import Path

import pytest


class FalseClock:
    """
    libfaketime, set through a file; give `env` to a Weir. A step moves only the wall clock,
    unless `time_passes`, when the monotonic clocks jump with it.
    """

    def __init__(self, folder, time_passes=False):
        self._file = folder / "clock"
        self.env = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "0" if time_passes else "1",
        }
        self.offset(0)

    def offset(self, seconds):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{int(seconds):+d}\n")
        draft.replace(self._file)

    def set(self, moment):
        self.offset(moment.timestamp() - time.time())


class PrivateMounts:
    """A mount namespace; give `wrapper` to a Weir. Skips the test where none may be made."""

    def __init__(self):
        self._holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", "echo ready; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self._holder.stdout.readline():
            pytest.skip("this machine allows no user namespaces")
        self.wrapper = ["nsenter", f"--target={self._holder.pid}", "--user", "--mount",
                        "--preserve-credentials"]

    def mount(self, *arguments):
        subprocess.run([*self.wrapper, "mount", *map(str, arguments)], check=True)

    def view(self, path):
        """How to reach, from outside, what the namespace has at `path`."""
        return Path(f"/proc/{self._holder.pid}/root{path}")

    def close(self):
        self._holder.communicate()
