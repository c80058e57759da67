"""Intervals, quotas and holds, and the ways in which a request might be sent twice."""

import email.utils
import threading
import time

import pytest

from harness import LONG, Reply, in_parallel, now, wait_until
from harness.limits import (AT_ONCE, PATIENT, assert_shut_for, assert_spaced, assert_within_quota,
                            turned_away)


def fetch_all(weir, origin, paths):
    answers = in_parallel(lambda path: weir.get(origin.url(path), PATIENT), paths)
    assert [answer.status for answer in answers] == [200] * len(paths)


def numbered(count, prefix="/"):
    return [f"{prefix}{number}" for number in range(count)]


# Limits

def test_the_interval_counts_from_the_answer(origin, start_weir):
    origin.on("/*", Reply(delay=0.4))

    fetch_all(start_weir("interval = 1s"), origin, numbered(2))

    assert origin.arrivals[1].time - origin.arrivals[0].time >= 1.4


def test_a_rolling_quota_has_no_edge_to_burst_across(origin, start_weir):
    window = 60 if LONG else 2
    weir = start_weir(f"interval = 0\nquota = 5 per {window}s")
    weir.get(origin.url("/opens-the-window"))
    time.sleep(window * 59 / 60)

    fetch_all(weir, origin, numbered(10))

    assert_within_quota(origin, 5, window)


def test_the_call_after_a_daily_quota_is_not_sent_even_after_restarts(origin, start_weir):
    weir = start_weir("interval = 20ms\nquota = 25 per day")
    began = now()

    fetch_all(weir, origin, numbered(12, "/before"))
    fetch_all(weir.restart(), origin, numbered(13, "/after"))

    assert_shut_for(weir, origin.url("/26"), 86400, began)
    assert turned_away(weir.restart(crash=True).get(origin.url("/26"))) > 86000
    assert origin.count() == 25
    assert_spaced(origin, 0.02)


def test_concurrency_bounds_the_requests_in_flight(origin, start_weir):
    release = threading.Event()
    origin.on("/*", Reply(after=release))
    weir = start_weir("interval = 0\nconcurrency = 3")

    clients = [weir.send(origin.url(path)) for path in numbered(10)]
    wait_until(lambda: origin.count() >= 3 and weir.waiting() == 7, "seven to queue")
    assert origin.count() == 3
    release.set()

    assert [client.response().status for client in clients] == [200] * 10


def test_rules_stack_limits_per_url_or_go_uncounted(origin, start_weir):
    weir = start_weir(f"""
        fresh = never
        [api sets]
        url = {origin.base}
        interval = 0
        quota = 3 per day
        [rule downloads]
        api = sets
        match = /set/*
        interval = 2h per url
        [rule login]
        api = sets
        match = /login
        counted = no
    """)
    paths = ["/login", "/set/a", "/set/a", "/set/b", "/other", "/set/c", "/login"]

    statuses = [weir.get(origin.url(path)).status for path in paths]

    assert statuses == [200, 200, 429, 200, 200, 429, 200]
    assert origin.count() == 5


def test_a_reload_keeps_the_usage_and_drains_the_queue(origin, start_weir):
    config = f"[api %s]\nurl = {origin.base}\ninterval = %s\nquota = 4 per day"
    weir = start_weir(config % ("before", "1m"))
    weir.get(origin.url("/first"))
    clients = [weir.send(origin.url(path), headers=PATIENT) for path in numbered(3)]
    wait_until(lambda: weir.waiting() == 3, "three to queue")

    weir.reload(config % ("renamed", "300ms"))

    assert [client.response().status for client in clients] == [200] * 3
    assert turned_away(weir.get(origin.url("/fifth"))) > 86000
    assert_spaced(origin, 0.3)


def test_no_cache_purge_and_reload_do_not_open_the_gate(origin, start_weir):
    origin.on("/a", Reply(headers={"Cache-Control": "max-age=600"}))
    weir = start_weir("interval = 5m")
    weir.get(origin.url("/a"))

    assert turned_away(weir.get(origin.url("/a"), {"Cache-Control": "no-cache"}))
    weir.run("purge", origin.url("/a"))
    weir.reload()

    assert turned_away(weir.get(origin.url("/a")))
    assert origin.count() == 1


def test_a_client_that_stops_reading_or_writing_does_not_hold_the_gate(origin, start_weir):
    origin.on("/large", Reply(bytes(32 << 20)))
    weir = start_weir("interval = 10ms\ntimeout = 10m")

    with weir.send(origin.url("/upload"), "POST", {"Content-Length": "10"}, "half"), \
            weir.send(origin.url("/large")):
        origin.wait_for(1)
        assert weir.get(origin.url("/next"), PATIENT).status == 200

    assert [arrival.path for arrival in origin.arrivals] == ["/large", "/next"]


def test_a_request_that_never_left_costs_no_slot(make_origin, start_weir):
    down = make_origin("127.0.0.77")
    down.close()
    weir = start_weir("quota = 1 per day")
    assert weir.get(down.url("/a")).status == 502

    origin = make_origin(down.host, down.port)

    wait_until(lambda: weir.get(origin.url("/a")).status == 200, "the pause to end")
    assert origin.count() == 1


def test_a_kept_connection_that_the_origin_has_closed_costs_no_slot(origin, start_weir):
    origin.on("/*", Reply(close=True))
    weir = start_weir("interval = 0\nquota = 3 per day")

    for number in range(3):
        assert weir.request("POST", origin.url(f"/{number}"), body="order").status == 200
        wait_until(lambda: origin.arrivals[-1].socket.fileno() < 0, "the origin to close")

    assert [arrival.body for arrival in origin.arrivals] == [b"order"] * 3


def test_a_lost_request_ends_one_timeout_later(origin, start_weir):
    origin.on("/a", lambda arrival: arrival.reset())
    weir = start_weir("interval = 5m\ntimeout = 10m")
    began = now()

    assert weir.get(origin.url("/a")).status == 502
    assert_shut_for(weir, origin.url("/b"), 900, began)


# Holds

def test_after_a_429_five_hundred_clients_and_a_crash_send_nothing(origin, start_weir):
    origin.on("/*", Reply("slow down", 429, {"Retry-After": "3600"}))
    weir = start_weir("interval = 10ms")
    began = now()

    clients = [weir.send(origin.url(path)) for path in numbered(500)]
    answers = [client.response() for client in clients]

    assert [answer.status for answer in answers] == [429] * 500
    assert [answer.text for answer in answers].count("slow down") == 1
    assert_shut_for(weir.restart(crash=True), origin.url("/later"), 3600, began)
    assert origin.count() == 1


def test_requests_resume_when_retry_after_has_passed(origin, start_weir):
    origin.on("/a", Reply(status=503, headers={"Retry-After": "2"}), Reply("data"))
    weir = start_weir("interval = 0")

    assert weir.get(origin.url("/a")).status == 503
    assert weir.restart().get(origin.url("/a")).text == "data"
    assert_spaced(origin, 2)


def http_date(seconds):
    return email.utils.formatdate(seconds, usegmt=True)


SKEWED = 1_500_000_000
BACKOFF = 420
REFUSALS = {
    "negative": ({"Retry-After": "-5"}, BACKOFF),
    "zero": ({"Retry-After": "0"}, BACKOFF),
    "text": ({"Retry-After": "soon"}, BACKOFF),
    "none": ({}, BACKOFF),
    "huge": ({"Retry-After": "9999999999"}, BACKOFF),
    "a week": ({"Retry-After": "604800"}, 604800),
    "skewed date": ({"Date": http_date(SKEWED), "Retry-After": http_date(SKEWED + 900)}, 900),
}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_retry_after_is_read_with_care(origin, start_weir, refusal):
    headers, hold = REFUSALS[refusal]
    origin.on("/a", Reply(status=429, headers=headers))
    weir = start_weir(f"interval = 0\nbackoff = {BACKOFF}s")
    began = now()

    weir.get(origin.url("/a"))

    assert_shut_for(weir, origin.url("/b"), hold, began)


def test_backoff_doubles(origin, start_weir):
    origin.on("/a", Reply(status=429))
    weir = start_weir("interval = 0\nbackoff = 200ms")

    for _ in range(4):
        weir.get(origin.url("/a"))

    assert [gap >= least for gap, least in zip(origin.gaps(), (0.2, 0.4, 0.8))] == [True] * 3


def test_a_hold_on_one_host_leaves_hits_and_other_hosts_alone(origin, make_origin, start_weir):
    other = make_origin("127.0.0.2")
    origin.on("/copy", Reply(headers={"Cache-Control": "max-age=600"}))
    origin.on("/a", Reply(status=429, headers={"Retry-After": "21600"}))
    weir = start_weir("interval = 0")
    began = now()
    weir.get(origin.url("/copy"))
    weir.get(origin.url("/a"))

    assert_shut_for(weir, origin.url("/b"), 21600, began)
    assert weir.get(origin.url("/copy")).hit
    assert weir.get(other.url("/b"), AT_ONCE).status == 200


def test_a_refusal_inside_a_200_holds_the_gate_and_is_not_stored(origin, start_weir):
    origin.on("/a", Reply(json={"Note": "too many calls"}))
    weir = start_weir("interval = 0\nfresh = 1h\nrefusal = json /Note\nbackoff = 10m")
    began = now()

    assert weir.get(origin.url("/a")).json() == {"Note": "too many calls"}
    assert_shut_for(weir, origin.url("/a"), 600, began)


@pytest.mark.parametrize("headers", [
    {"RateLimit": '"perday";r=0;t=900'},
    {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": SKEWED + 900, "Date": http_date(SKEWED)},
], ids=["RateLimit", "X-RateLimit"])
def test_a_spent_allowance_holds_only_its_own_credential(origin, start_weir, headers):
    origin.on("/last", Reply(headers=headers))
    weir = start_weir("interval = 0")
    weir.get(origin.url("/last"), {"Authorization": "Bearer spent"})

    weir.restart(crash=True)

    assert 800 < turned_away(weir.get(origin.url("/a"), {"Authorization": "Bearer spent"})) < 903
    assert weir.get(origin.url("/a"), {"Authorization": "Bearer other"}).status == 200


def test_a_halt_lasts_through_a_crash_until_it_is_released(origin, start_weir):
    origin.on("/a", Reply(status=403), Reply("data"))
    weir = start_weir(f"[api sky]\nurl = {origin.base}\ninterval = 0\nhalt = not status 200")
    weir.get(origin.url("/a"))

    halted = weir.restart(crash=True).get(origin.url("/a"))
    assert halted.status == 429 and "weir release" in halted.json()["detail"]
    weir.run("release", "sky")

    assert weir.get(origin.url("/a")).text == "data"
    assert origin.count() == 2


# Left to itself, libcurl would send each of these again.

@pytest.mark.parametrize("method, body", [("GET", None), ("POST", "order")])
def test_a_request_dropped_on_a_reused_connection_is_not_resent(origin, start_weir, method, body):
    origin.on("/*", lambda arrival: Reply() if arrival.number == 1 or
              arrival.connection != origin.arrivals[-2].connection else None)
    weir = start_weir("interval = 0")

    wait_until(lambda: weir.request(method, origin.url(f"/{now()}"), body=body).status == 502,
               "a connection to be reused")

    targets = [arrival.target for arrival in origin.arrivals]
    assert len(targets) == len(set(targets))


def test_http2_with_its_refused_streams_is_not_spoken(make_origin, authority, start_weir):
    context = authority.server_context()
    context.set_alpn_protocols(["h2", "http/1.1"])
    origin = make_origin(tls=context)
    origin.on("/a", lambda arrival: Reply(str(arrival.socket.selected_alpn_protocol())))

    answer = start_weir(f"upstream-ca = {authority.pem}").get(f"/{origin.url('/a')}")

    assert answer.text in ("http/1.1", "None")


@pytest.mark.parametrize("headers", [{}, {"Expect": "100-continue"}], ids=["plain", "expecting"])
def test_a_417_is_passed_on(origin, start_weir, headers):
    origin.on("/a", Reply(status=417))

    answer = start_weir("interval = 0").request("PUT", origin.url("/a"), headers, bytes(2 << 20))

    assert answer.status == 417
    assert [arrival.headers["Expect"] for arrival in origin.arrivals] == [None]


@pytest.mark.parametrize("status", [301, 307, 401])
def test_redirects_and_challenges_are_left_to_the_client(origin, start_weir, status):
    origin.on("/a", Reply(status=status, headers={
        "Location": "/b", "WWW-Authenticate": 'Digest realm="r", nonce="n"'}))

    answer = start_weir("interval = 0").get(origin.url("/a"), {"Authorization": "Basic eDp5"})

    assert (answer.status, origin.count()) == (status, 1)
