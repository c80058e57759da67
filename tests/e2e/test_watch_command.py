"""weir watch."""

import datetime
import json
import os
import random
import signal
import socket
import statistics
import struct
import subprocess
import time

import pytest

from harness import Reply, now, wait_until


def test_prints_each_new_answer(origin, make_weir):
    output = make_weir("interval = 50ms").run("watch", "--count", "4", origin.url("/a")).stdout
    assert output.splitlines() == [f"answer {number} to /a" for number in (1, 2, 3, 4)]
    assert origin.count() == 4 and min(origin.gaps()) >= 0.05


def test_changes_skips_repeats_and_errors(origin, start_weir):
    origin.on("/a", Reply("a\n"), Reply("a\n"), Reply("oops", 500), Reply("a\n"), Reply("b"))
    result = start_weir("interval = 10ms").run(
        "watch", "--changes", "--count", "2", origin.url("/a"))
    assert result.stdout == "a\nb\n" and "status 500" in result.stderr


def test_json_lines(origin, start_weir):
    origin.on("/a", Reply('é\n"\0'), Reply("gone", 404), Reply(b"\xff"))
    output = start_weir("interval = 10ms").run("watch", "--json", "--count", "2", origin.url("/a"))
    text, error, binary = map(json.loads, output.stdout.splitlines())
    assert (text["status"], text["body"]) == (200, 'é\n"\0')
    assert (error["status"], error["body"]) == (404, "gone") and "404" in error["error"]
    assert binary["base64"] == "/w=="
    printed = datetime.datetime.strptime(text["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs(printed.timestamp() - time.time()) < 600


def test_exec_gets_the_body_on_its_input(origin, start_weir):
    weir = start_weir("interval = 10ms")
    origin.on("/a", Reply("$(false) one"), Reply("x" * 1000000))
    counted = weir.run("watch", "--count", "2", "--exec", "wc -c", origin.url("/a"))
    failed = weir.run("watch", "--count", "2", "--exec", "exit 3", origin.url("/a"))
    assert counted.stdout.split() == ["12", "1000000"] and "--exec" in failed.stderr


@pytest.mark.parametrize("settings", ["", "stale = 1h"])
def test_follows_fresh_without_repeating_a_copy(origin, start_weir, settings):
    weir = start_weir(f"interval = 400ms\nfresh = 300ms\n{settings}")
    lines = weir.run("watch", "--count", "3", origin.url("/a")).stdout.splitlines()
    assert lines == [f"answer {number} to /a" for number in (1, 2, 3)]


@pytest.mark.parametrize("settings, reply, arguments", [
    ("interval = 1ms", Reply("x", headers={"Cache-Control": "max-age=3600"}), []),
    ("interval = 1ms\nquota = 24 per day", Reply("x"), []),
    ("interval = 1ms\nfresh = 1h", Reply("x", 500), []),
    ("interval = 1ms", Reply("x"), ["--every", "1h"]),
    ("interval = 0", Reply("x"), []),
])
def test_spends_no_call_before_it_is_due(origin, start_weir, settings, reply, arguments):
    origin.on("/a", reply)
    command = start_weir(settings).spawn("watch", "--json", *arguments, origin.url("/a"))
    command.stdout.readline()
    time.sleep(0.2)
    assert origin.count() == 1 and command.poll() is None


def test_ends_with_its_reader(origin, start_weir):
    command = start_weir("interval = 10ms").spawn("watch", origin.url("/a"))
    command.stdout.close()
    assert command.wait() == 1


def test_leaves_the_folder_to_a_restarting_server(origin, start_weir):
    weir = start_weir("interval = 20ms\ntimeout = 1s")
    command = weir.spawn("watch", origin.url("/a"))
    origin.wait_for(2)
    weir.configure("interval = 30ms\ntimeout = 1s")
    weir.restart()
    origin.wait_for(origin.count() + 2)
    assert command.poll() is None


class Banner:
    """Checks its limit at a random moment while it holds a request, as real origins do."""

    def __init__(self, interval, longest_delay, chance):
        self.interval, self.longest_delay, self.chance = interval, longest_delay, chance
        self.checks = []

    def __call__(self, arrival):
        time.sleep(self.chance.uniform(0, self.longest_delay))
        self.checks.append(now())
        time.sleep(self.chance.uniform(0, self.longest_delay))
        return Reply(f"tick {arrival.number}")

    def least_gap(self):
        checks = sorted(self.checks)
        return min(b - a for a, b in zip(checks, checks[1:]))


def proxy_of(weir):
    """The process that listens on this state folder's control socket."""
    folder = os.open(weir.state, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(f"/proc/self/fd/{folder}/control.sock")
            return struct.unpack("3i", control.getsockopt(
                socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i")))[0]
    finally:
        os.close(folder)


def has_ended(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_is_never_banned_through_crashes_and_damage(origin, make_weir):
    """With WEIR_LONG it also judges the pace, which needs a quiet machine."""
    long = bool(os.environ.get("WEIR_LONG"))
    interval, faults, calls = (1, 12, 8) if long else (0.15, 6, 2)
    chance = random.Random(1)
    banner = Banner(interval, interval / 5, random.Random(2))
    origin.on("/a", banner)
    weir = make_weir(f"interval = {int(interval * 1000)}ms\ntimeout = 500ms")
    command, calm_gaps = None, []
    for fault in range(faults):
        command = command or weir.spawn("watch", origin.url("/a"), stdout=subprocess.DEVNULL)
        first = origin.count() + 1
        origin.wait_for(first + calls)
        calm_gaps += origin.gaps()[first:first + calls - 1]
        proxy = proxy_of(weir)
        time.sleep(chance.uniform(0, interval * 1.2))
        if fault % 3 != 0:
            command.kill()
            command = command.wait() and None
        if fault % 3 != 1:
            os.kill(proxy, signal.SIGKILL)
        wait_until(lambda: has_ended(proxy))
        if fault == 2:
            for path in weir.state.glob("ledger.db*"):
                path.write_bytes(chance.randbytes(path.stat().st_size))

    assert "damaged" in (weir.state / "weir.log").read_text()
    assert banner.least_gap() >= interval
    share = interval / statistics.mean(calm_gaps)
    print(f"{len(banner.checks)} calls; {share:.2%} of what the interval allows between faults")
    assert share >= 0.99 or not long
