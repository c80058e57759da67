"""Crashes, a damaged ledger and a full disk: weir is never early, and recovers by itself."""

import contextlib
import http.client
import itertools
import random
import threading
import time

import pytest

from harness import LONG, Reply, now, wait_until
from harness.limits import AT_ONCE, PATIENT, assert_spaced, assert_within_quota, turned_away

# The quota is the tighter limit, so that both shape the traffic.
INTERVAL, QUOTA, WINDOW = 0.2, 3, 1.5
LIMITS = f"interval = {INTERVAL * 1000:.0f}ms\nquota = {QUOTA} per {WINDOW * 1000:.0f}ms\n" \
         "timeout = 1s"


def assert_limits_kept(origin):
    assert_spaced(origin, INTERVAL)
    assert_within_quota(origin, QUOTA, WINDOW)


def fetch(weir, origin, count):
    """Insists until the origin has answered `count` more requests."""
    for _ in range(count):
        wait_until(lambda: weir.get(origin.url(f"/{now()}"), PATIENT).status == 200, "service")


@contextlib.contextmanager
def under_load(weir, origin, clients=4):
    done, numbers = threading.Event(), itertools.count()

    def ask():
        while not done.wait(0.005):
            with contextlib.suppress(OSError, http.client.HTTPException):
                weir.get(origin.url(f"/load{next(numbers)}"), {"Weir-Wait": "1"})

    threads = [threading.Thread(target=ask) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_random_kills_under_load(origin, start_weir):
    chance = random.Random(3)
    origin.on("/*", lambda _: Reply(delay=chance.uniform(0, 0.1)))
    # An address of its own keeps the load off any other test that inherits a dead weir's port.
    weir = start_weir(LIMITS, listen="127.0.0.99:0")

    with under_load(weir, origin):
        for kill in range(200 if LONG else 20):
            if kill % 3 == 0:
                origin.wait_for(origin.count() + 1)  # most likely in mid-request
            else:
                time.sleep(chance.uniform(0, 0.5))
            weir.restart(crash=True)

    fetch(weir, origin, 2)
    assert_limits_kept(origin)


def test_a_request_lost_in_a_crash_may_be_counted_a_timeout_later(origin, start_weir):
    origin.on("/lost", lambda arrival: arrival.pause())
    weir = start_weir("interval = 5m\ntimeout = 10m")
    began = now()

    with weir.send(origin.url("/lost")):
        origin.wait_for(1)
        weir.restart(crash=True)

    assert 900 - (now() - began) <= turned_away(weir.get(origin.url("/next"))) <= 902


def ledger_files(state):
    return [state / "ledger.db", state / "ledger.db-wal"]


def delete(state):
    for path in state.glob("ledger.db*"):
        path.unlink()


def empty(state):
    for path in ledger_files(state):
        path.write_bytes(b"")


def overwrite(state):
    for path in ledger_files(state):
        path.write_bytes(random.Random(4).randbytes(path.stat().st_size))


def flip_bits(state):
    """One bit of the host's name, wherever it stands: SQLite itself finds nothing wrong."""
    contents = {path: path.read_bytes() for path in ledger_files(state) if path.exists()}
    assert any(b"127.0.0.1" in content for content in contents.values())
    for path, content in contents.items():
        path.write_bytes(content.replace(b"127.0.0.1", b"127.0.0.3"))


def remove_wal(state):
    (state / "ledger.db-wal").unlink()


DAMAGE = [delete, empty, overwrite, flip_bits, remove_wal]


@pytest.mark.parametrize("damage", DAMAGE)
def test_after_damage_and_a_second_crash_service_resumes_within_limits(origin, start_weir, damage):
    weir = start_weir(LIMITS)
    fetch(weir, origin, QUOTA)

    weir.kill()
    damage(weir.state)
    weir.start().restart(crash=True)

    fetch(weir, origin, QUOTA + 1)
    assert_limits_kept(origin)


@pytest.mark.parametrize("damage, crash", [*((d, True) for d in DAMAGE), (flip_bits, False)])
def test_after_damage_every_quota_is_spent_until_released(origin, make_origin, start_weir, damage,
                                                          crash):
    unknown = make_origin("127.0.0.2")
    weir = start_weir("interval = 0\nquota = 5 per day\nfresh = 1h")
    weir.get(origin.url("/copy"))

    weir.kill() if crash else weir.stop()
    damage(weir.state)
    weir.start().wait_for_log("ledger.*weir release")
    weir.restart(crash=True)

    assert turned_away(weir.get(origin.url("/a"))) > 86000
    assert turned_away(weir.get(unknown.url("/a"))) > 86000
    weir.run("release", origin.base)
    assert weir.get(origin.url("/a")).status == 200
    assert (origin.count(), unknown.count()) == (2, 0)


def test_a_ledger_deleted_under_a_running_weir_is_not_a_fresh_start(origin, start_weir):
    weir = start_weir("interval = 0\nquota = 2 per day")
    weir.get(origin.url("/1"))

    delete(weir.state)
    for crash in range(3):
        weir.get(origin.url(f"/again{crash}"), AT_ONCE)
        weir.restart(crash=True)

    assert origin.count() <= 2


class SmallDisk:
    """Puts the state folder of a weir that has not started on a file system of its own."""

    def __init__(self, weir, mounts):
        weir.state.mkdir()
        weir.wrapper = mounts.wrapper
        mounts.mount("-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", weir.state)
        self._ballast = mounts.view(weir.state) / "ballast"

    def fill(self):
        with self._ballast.open("ab", buffering=0) as file, pytest.raises(OSError, match="space"):
            while True:
                file.write(bytes(4096))

    def free(self):
        self._ballast.unlink()


def test_a_full_disk_stops_nothing_and_loses_no_row(origin, make_weir, mounts):
    weir = make_weir("interval = 10ms\nquota = 40 per day")
    disk = SmallDisk(weir, mounts)
    fetch(weir.start(), origin, 5)

    disk.fill()
    fetch(weir, origin, 25)
    assert weir.status()["trouble"]
    disk.free()
    fetch(weir, origin, 1)
    wait_until(lambda: not weir.status().get("trouble"), "the ledger to catch up")
    fetch(weir.restart(crash=True), origin, 9)

    assert turned_away(weir.get(origin.url("/41"))) > 86000
    assert origin.count() == 40
    assert_spaced(origin, 0.01)


def test_a_crash_on_a_full_disk_forgets_no_request(origin, make_weir, mounts):
    weir = make_weir(LIMITS)
    disk = SmallDisk(weir, mounts)
    fetch(weir.start(), origin, 1)

    disk.fill()
    fetch(weir, origin, QUOTA)
    for _ in range(2):
        disk.fill()
        assert weir.restart(crash=True).get(origin.url(f"/{now()}"), AT_ONCE).status in (
            200, 429, 503)
    disk.free()

    fetch(weir, origin, QUOTA + 1)
    assert_limits_kept(origin)


def test_a_first_start_on_a_full_disk_sends_nothing_until_there_is_room(origin, make_weir, mounts):
    weir = make_weir()
    disk = SmallDisk(weir, mounts)
    disk.fill()

    answer = weir.start().get(origin.url("/a"))

    assert (answer.status, origin.count()) == (503, 0)
    disk.free()
    fetch(weir, origin, 1)
