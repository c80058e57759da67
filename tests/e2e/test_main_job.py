"""What weir is for: fetch once, answer from the copy, and keep every client behind the gate."""

import random
import threading
import time

import pytest

from harness import Reply, in_parallel, now, wait_until
from harness.limits import AT_ONCE, PATIENT, assert_shut_for, assert_spaced, turned_away


def test_with_no_config_a_host_gets_one_request_in_five_minutes(origin, start_weir):
    weir = start_weir()
    began = now()

    first, repeat = weir.curl(origin.url("/a")), weir.curl(origin.url("/a"))
    other = weir.curl(origin.url("/b"))

    assert (first.status, first.text, first.hit) == (200, "answer 1 to /a", False)
    assert (repeat.status, repeat.text, repeat.hit) == (200, "answer 1 to /a", True)
    assert 300 - (now() - began) <= turned_away(other) <= 301
    assert origin.count() == 1


def test_a_crash_keeps_the_copy_and_only_the_remainder_of_the_interval(origin, start_weir):
    weir = start_weir()
    began = now()
    weir.curl(origin.url("/a"))
    wait_until(lambda: turned_away(weir.get(origin.url("/b"))) <= 297, "the interval to run down")

    weir.restart(crash=True)

    copy = weir.curl(origin.url("/a"))
    assert (copy.text, copy.hit) == ("answer 1 to /a", True)
    assert 300 - (now() - began) <= turned_away(weir.curl(origin.url("/b"))) <= 297
    assert origin.count() == 1


def test_twenty_urls_at_once_are_all_served_and_none_is_banned(origin, start_weir):
    checks = []
    delays = random.Random(2)

    def check_late(arrival):
        arrival.pause(delays.uniform(0, 0.15))
        checks.append(now())
        banned = len(checks) > 1 and checks[-1] - checks[-2] < 1
        return Reply("banned", 403) if banned else Reply(arrival.target)

    origin.on("/*", check_late)
    weir = start_weir("interval = 1s\nwait = 2m")

    answers = in_parallel(lambda n: weir.curl(origin.url(f"/{n}")), range(20))

    assert [(a.status, a.text) for a in answers] == [(200, f"/{n}") for n in range(20)]
    assert origin.count() == 20
    assert_spaced(origin, 1)


@pytest.mark.parametrize("expired", [False, True], ids=["cold", "expired"])
def test_fifty_clients_share_one_fetch_though_the_first_leaves(origin, start_weir, expired):
    weir = start_weir("interval = 0")
    url = origin.url("/a")
    if expired:
        origin.on("/a", Reply("old", headers={"Cache-Control": "max-age=1"}))
        weir.get(url)
        wait_until(lambda: weir.get(url, {"Cache-Control": "only-if-cached"}).status == 504)
    release = threading.Event()
    origin.on("/a", Reply("new", headers={"Cache-Control": "max-age=600"}, after=release))

    with weir.send(url):
        origin.wait_for(1 + expired)
        others = [weir.send(url) for _ in range(49)]
    weir.status()
    release.set()

    answers = [client.response() for client in others]
    assert [answer.text for answer in answers] == ["new"] * 49
    assert any("collapsed" in answer.cache for answer in answers)
    assert origin.count() == 1 + expired


def test_an_answer_is_kept_though_its_only_client_has_gone(origin, start_weir):
    release = threading.Event()
    origin.on("/a", Reply("paid for", after=release))
    weir = start_weir()

    with weir.send(origin.url("/a")):
        origin.wait_for(1)
    release.set()

    wait_until(lambda: weir.get(origin.url("/a"), AT_ONCE).hit, "a hit")
    assert weir.get(origin.url("/a")).text == "paid for"
    assert origin.count() == 1


def test_a_request_whose_client_left_before_its_turn_is_not_sent(origin, start_weir):
    release = threading.Event()
    origin.on("/first", Reply(after=release))
    weir = start_weir("interval = 200ms")
    first = weir.send(origin.url("/first"))
    origin.wait_for(1)

    with weir.send(origin.url("/gone"), headers=PATIENT):
        wait_until(lambda: weir.waiting() == 1, "the request to queue")
    wait_until(lambda: weir.waiting() == 0, "the request to be dropped")
    release.set()

    assert first.response().status == weir.get(origin.url("/last")).status == 200
    assert [arrival.path for arrival in origin.arrivals] == ["/first", "/last"]


def test_a_thousand_hits_pass_a_shut_gate_and_its_queue(origin, start_weir):
    weir = start_weir()
    began = now()
    weir.get(origin.url("/a"))

    with weir.send(origin.url("/waits"), headers=PATIENT), weir.connect() as client:
        wait_until(lambda: weir.waiting() == 1, "the request to queue")
        assert all(client.request(origin.url("/a")).hit for _ in range(1000))

    wait_until(lambda: weir.waiting() == 0, "the request to be dropped")
    assert_shut_for(weir, origin.url("/b"), 300, began)
    assert origin.count() == 1


def test_hits_go_on_while_the_origin_hangs(origin, start_weir):
    origin.on("/a", Reply("copy", headers={"Cache-Control": "max-age=600"}))
    origin.on("/hangs*", lambda arrival: arrival.pause())
    weir = start_weir("interval = 0\ntimeout = 10m")
    weir.get(origin.url("/a"))

    stuck = [weir.send(origin.url(f"/hangs{n}")) for n in range(20)]
    origin.wait_for(8, "/hangs*")

    assert all(weir.get(origin.url("/a")).hit for _ in range(20))
    for client in stuck:
        client.close()


def test_a_week_pattern_overrides_the_origins_no_store(origin, start_weir):
    day_after_tomorrow = (time.gmtime().tm_wday + 2) % 7 + 1
    origin.on("/*", Reply("data", headers={"Cache-Control": "no-store"}))
    weir = start_weir(f"""
        [api stocks]
        url = {origin.base}
        interval = 0
        zone = UTC
        [rule profiles]
        api = stocks
        match = /profile/*
        fresh = {day_after_tomorrow}|0400|0
    """)

    for path in ["/profile/a", "/other"] * 2:
        weir.get(origin.url(path))
    copy = weir.get(origin.url("/profile/a"), {"Cache-Control": "no-cache"})

    expiry = time.gmtime(time.time() + int(copy.cache["ttl"]) + 60)
    assert (expiry.tm_wday + 1, expiry.tm_hour) == (day_after_tomorrow, 4)
    assert (origin.count("/profile/a"), origin.count("/other")) == (1, 2)
