"""What a client sees in each situation: a copy, the origin's answer, a wait or an error."""

import http.client
import threading

import pytest

from harness import Reply, wait_until
from harness.limits import AT_ONCE, assert_spaced, turned_away

# A copy that is already two minutes past its freshness when it arrives.
EXPIRED = Reply("old", headers={"Cache-Control": "max-age=60", "Age": "180", "ETag": '"1"'})


def problem_of(answer, status, error):
    """Returns the detail of what must be an error of weir's own."""
    assert answer.status == answer.json()["status"] == status
    assert answer.headers["Content-Type"] == "application/problem+json"
    assert f"error={error}" in answer.headers["Proxy-Status"]
    return answer.json()["detail"]


def test_a_fresh_copy_says_its_age_and_time_to_live(origin, start_weir):
    origin.on("/a", Reply("data", headers={"Cache-Control": "max-age=1000", "Age": "100"}))
    weir = start_weir()

    fetched, copy = weir.get(origin.url("/a")), weir.get(origin.url("/a"))

    assert fetched.cache["fwd"] == "uri-miss"
    assert copy.headers["Cache-Status"].startswith("weir; hit; ttl=")
    assert 100 <= int(copy.headers["Age"]) < 200
    assert int(copy.headers["Age"]) + int(copy.cache["ttl"]) in (999, 1000)


@pytest.mark.parametrize("first, last", [
    ("Content-Length: 10\r\n\r\nfirst-", "last"),
    ("Transfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n", "5\r\n-last\r\n0\r\n\r\n"),
], ids=["with a length", "chunked"])
def test_the_origins_answer_is_streamed_as_it_comes(origin, start_weir, first, last):
    rest = threading.Event()

    def in_two_parts(arrival):
        arrival.send("HTTP/1.1 200 OK\r\n" + first)
        arrival.pause(until=rest)
        arrival.send(last)

    origin.on("/a", in_two_parts)

    with start_weir().send(origin.url("/a")) as client:
        answer = client.begin()
        assert answer.read(5) == b"first"
        rest.set()
        assert answer.read() == b"-last"


def test_a_turn_within_wait_is_waited_for(origin, start_weir):
    weir = start_weir("interval = 500ms")

    assert [weir.get(origin.url(f"/{n}")).status for n in range(3)] == [200] * 3
    assert_spaced(origin, 0.5)


def test_weir_wait_overrides_the_setting(origin, start_weir):
    weir = start_weir("interval = 1s\nwait = 0")
    weir.get(origin.url("/a"))

    assert weir.get(origin.url("/b"), {"Weir-Wait": "30"}).status == 200
    assert_spaced(origin, 1)


def test_a_turn_beyond_wait_is_refused_with_the_queue_counted(origin, start_weir):
    weir = start_weir("interval = 10m\nwait = 25m")
    weir.get(origin.url("/a"))

    with weir.send(origin.url("/b")), weir.send(origin.url("/c")):
        wait_until(lambda: weir.waiting() == 2, "both to queue")
        answer = weir.get(origin.url("/d"))

    assert 1700 < turned_away(answer) <= 1803
    assert "wait" in problem_of(answer, 429, "http_request_denied")


def test_a_bad_weir_wait_is_an_error_that_costs_no_call(origin, start_weir):
    answer = start_weir().get(origin.url("/a"), {"Weir-Wait": "soon"})

    assert "Weir-Wait" in problem_of(answer, 400, "http_request_error")
    assert origin.count() == 0


def test_an_old_copy_is_withheld_and_the_error_names_stale(origin, start_weir):
    origin.on("/a", EXPIRED)
    weir = start_weir("stale = 1m")
    weir.get(origin.url("/a"))

    assert "stale" in problem_of(weir.get(origin.url("/a")), 429, "http_request_denied")
    assert weir.get(origin.url("/a"), {"Cache-Control": "max-stale=600"}).text == "old"


def test_a_shut_gate_serves_a_copy_within_stale_and_queues_one_refresh(origin, start_weir):
    origin.on("/a", EXPIRED, Reply("new", headers={"Cache-Control": "max-age=600"}))
    weir = start_weir("interval = 100ms\nstale = 10m")
    weir.get(origin.url("/a"))
    weir.run("hold", origin.base)

    copies = [weir.get(origin.url("/a")) for _ in range(3)]
    weir.run("release", origin.base)

    assert all(copy.text == "old" and int(copy.cache["ttl"]) <= -120 for copy in copies)
    origin.wait_for(2)
    wait_until(lambda: weir.get(origin.url("/a")).text == "new", "the refreshed copy")
    assert origin.count() == 2


FAILURES = {
    "500": Reply("oops", 500),
    "503": Reply("oops", 503),
    "429": Reply("slow down", 429),
    "refusal in a 200": Reply(json={"Note": "slow down"}),
    "reset": lambda arrival: arrival.reset(),
    "silence": lambda arrival: arrival.pause(),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failing_origin_is_covered_by_a_copy_within_stale(origin, start_weir, failure):
    origin.on("/a", EXPIRED, FAILURES[failure])
    weir = start_weir("interval = 0\nstale = 10m\ntimeout = 2s\nrefusal = json /Note")
    weir.get(origin.url("/a"))

    copy = weir.get(origin.url("/a"))

    assert (copy.status, copy.text) == (200, "old")
    assert int(copy.cache["ttl"]) <= -120
    assert origin.count() == 2


def test_without_stale_the_origins_error_is_passed_on_and_the_copy_kept(origin, start_weir):
    origin.on("/a", EXPIRED, Reply("oops", 500), Reply(status=304, headers={"ETag": '"1"'}))
    weir = start_weir("interval = 0")

    answers = [weir.get(origin.url("/a")) for _ in range(3)]

    assert [(a.status, a.text) for a in answers] == [(200, "old"), (500, "oops"), (200, "old")]
    assert origin.arrivals[2].headers["If-None-Match"] == '"1"'


def test_must_revalidate_forbids_a_stale_copy(origin, start_weir):
    origin.on("/a", Reply(headers={"Cache-Control": "max-age=60, must-revalidate", "Age": "180",
                                   "ETag": '"1"'}))
    weir = start_weir("stale = 10m")
    weir.get(origin.url("/a"))

    assert turned_away(weir.get(origin.url("/a"), AT_ONCE))


def test_an_origin_that_is_down_or_silent_is_named(make_origin, start_weir):
    down, silent = make_origin("127.0.0.2"), make_origin("127.0.0.3")
    down.close()
    silent.on("/a", lambda arrival: arrival.pause())
    weir = start_weir("timeout = 2s")

    assert down.host in problem_of(weir.get(down.url("/a")), 502, "connection_refused")
    assert "timeout" in problem_of(weir.get(silent.url("/a")), 504, "http_response_timeout")


def test_an_unknown_api_name_is_explained(start_weir):
    assert "[api]" in problem_of(start_weir().get("/stocks/a"), 404, "http_request_error")


def test_a_retry_after_a_broken_transfer_does_not_join_the_failed_fetch(origin, start_weir):
    weir = start_weir("interval = 1ms")

    for number in range(10):
        url, begun = origin.url(f"/{number}"), threading.Event()

        def break_off(arrival, begun=begun):
            arrival.send("HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n12345")
            arrival.pause(until=begun)

        origin.on(f"/{number}", break_off, Reply("whole"))
        with weir.send(url) as first, first.begin() as answer, weir.connect() as retry:
            begun.set()
            with pytest.raises((http.client.IncompleteRead, ConnectionError)):
                answer.read()
            assert retry.request(url).text == "whole"
