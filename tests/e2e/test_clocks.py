"""No step of the wall clock, reboot or time namespace opens a gate early or jams it."""

import datetime
import subprocess
import uuid
import zoneinfo

import pytest

from harness import Reply, now
from harness.limits import AT_ONCE, PATIENT, assert_shut_for, assert_spaced, turned_away
from harness.machine import FalseClock

DAY = 86400
STEPS = [DAY, -DAY, 2 * DAY, -2 * DAY]


def reboot(weir, mounts):
    boot_id = weir.folder / str(uuid.uuid4())
    boot_id.write_text(f"{boot_id.name}\n")
    weir.kill()
    mounts.mount("--bind", boot_id, "/proc/sys/kernel/random/boot_id")
    weir.start()


@pytest.mark.parametrize("limit, seconds", [("interval = 5m", 300),
                                            ("interval = 0\nquota = 1 per day", DAY)],
                         ids=["interval", "quota"])
def test_steps_of_the_wall_clock_change_no_wait(origin, start_weir, tmp_path, limit, seconds):
    clock = FalseClock(tmp_path)
    weir = start_weir(limit, env=clock.env)
    began = now()
    weir.get(origin.url("/a"))

    for step in STEPS:
        clock.offset(step)
        assert_shut_for(weir, origin.url("/b"), seconds, began)
        assert_shut_for(weir.restart(crash=True), origin.url("/b"), seconds, began)
    assert origin.count() == 1


def test_a_queue_keeps_its_pace_through_steps(origin, start_weir, tmp_path):
    clock = FalseClock(tmp_path)
    weir = start_weir("interval = 400ms", env=clock.env)
    clients = [weir.send(origin.url(f"/{n}"), headers=PATIENT) for n in range(len(STEPS) + 2)]

    for count, step in enumerate(STEPS, 1):
        origin.wait_for(count)
        clock.offset(step)

    assert [client.response().status for client in clients] == [200] * len(clients)
    assert_spaced(origin, 0.4)


def test_a_step_ends_no_hold_and_no_calendar_quota(origin, make_origin, start_weir, tmp_path):
    clock, daily = FalseClock(tmp_path), make_origin("127.0.0.2")
    origin.on("/a", Reply(status=429, headers={"Retry-After": "3600"}))
    far_from_now = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(hours=12)
    weir = start_weir(f"interval = 0\n[api daily]\nurl = {daily.base}\n"
                      f"quota = 1 per day at {far_from_now:%H:%M} UTC", env=clock.env)
    began = now()
    weir.get(origin.url("/a"))
    weir.get(daily.url("/a"))

    for step in STEPS:
        clock.offset(step)
        assert_shut_for(weir, origin.url("/b"), 3600, began)
        assert 11 * 3600 < turned_away(weir.get(daily.url("/b"))) < 25.1 * 3600


@pytest.mark.parametrize("day", [(2027, 3, 28), (2027, 10, 31)], ids=["spring", "autumn"])
def test_a_daily_reset_follows_its_zone_over_a_clock_change(origin, start_weir, tmp_path, day):
    noon = datetime.datetime(*day, 12, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
    clock = FalseClock(tmp_path, time_passes=True)
    clock.set(noon - datetime.timedelta(hours=23))
    weir = start_weir("interval = 0\nquota = 1 per day at 12:00 Europe/Berlin", env=clock.env)
    assert weir.get(origin.url("/a")).status == 200

    clock.set(noon - datetime.timedelta(minutes=1))
    assert turned_away(weir.get(origin.url("/b"), AT_ONCE)) < 180
    clock.set(noon + datetime.timedelta(minutes=2))
    assert weir.get(origin.url("/b"), AT_ONCE).status == 200


@pytest.mark.parametrize("step", [0, -2 * DAY])
def test_a_reboot_neither_opens_nor_jams_a_gate(origin, start_weir, mounts, tmp_path, step):
    clock = FalseClock(tmp_path)
    weir = start_weir("interval = 2s", env=clock.env, wrapper=mounts.wrapper)
    weir.get(origin.url("/a"))

    clock.offset(step)
    reboot(weir, mounts)

    assert weir.get(origin.url("/b"), {"Weir-Wait": "3"}).status == 200
    assert_spaced(origin, 2)


def test_a_trusted_clock_gets_credit_across_a_reboot(origin, start_weir, mounts, tmp_path):
    clock = FalseClock(tmp_path)
    weir = start_weir("interval = 3h\nclock = trusted", env=clock.env, wrapper=mounts.wrapper)
    began = now()
    weir.get(origin.url("/a"))

    clock.offset(3600)
    reboot(weir, mounts)

    assert 7200 - (now() - began) <= turned_away(weir.get(origin.url("/b"))) <= 7220


def test_a_time_namespace_proves_nothing(origin, start_weir):
    shifted = ["unshare", "--map-root-user", "--time", f"--monotonic={DAY}", f"--boottime={DAY}"]
    # Only since Linux 6.2 does exec enter the new namespace.
    uptime = subprocess.run([*shifted, "cat", "/proc/uptime"], capture_output=True).stdout
    if not uptime or float(uptime.split()[0]) < now() + DAY / 2:
        pytest.skip("this machine has no time namespaces")
    weir = start_weir()
    began = now()
    weir.get(origin.url("/a"))

    weir.wrapper = shifted

    assert_shut_for(weir.restart(), origin.url("/b"), 300, began)
