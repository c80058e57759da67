"""What may change while a fetch is queued or under way, and who may then have its answer."""

import threading
import time

import pytest

from harness import Reply, wait_until

KEY = "sesame-12345"


def with_key(origin):
    return f"[api a]\nurl = {origin.base}\ninterval = 0\nheader = X-Api-Key: {KEY}"


def test_late_client_does_not_join_an_answer_that_is_already_stale(origin, start_weir):
    weir, finish = start_weir("interval = 0\nfresh = 100ms"), threading.Event()

    def trickle(arrival):
        arrival.send("HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nold ")
        arrival.pause(until=finish)
        arrival.send("news")
    origin.on("/a", trickle, Reply("new news"))
    first = weir.send(origin.url("/a")).begin()
    time.sleep(0.15)  # past its freshness
    second = weir.send(origin.url("/a")).begin()
    finish.set()
    assert (first.read(), second.read()) == (b"old news", b"new news")


def test_client_that_joins_a_watch_is_judged_by_its_own_turn(origin, start_weir):
    rules = "".join(f"[rule r{n}]\napi = a\nmatch = /{n}\nfresh = 1d\n" for n in range(4))
    watches = "".join(f"watch = {origin.url(f'/{n}')}\n" for n in range(4))
    weir = start_weir(f"[api a]\nurl = {origin.base}\ninterval = 1h\n{watches}{rules}")
    origin.wait_for(1)
    wait_until(lambda: weir.status()["waiting"] == 3)
    response = weir.get(origin.url("/3"))
    assert response.status == 429 and int(response.headers["Retry-After"]) < 3700


def test_queued_request_does_not_revalidate_a_purged_copy(origin, start_weir):
    weir = start_weir("interval = 0\nwait = forever\nfresh = never")
    origin.on("/a", Reply("bad", headers={"ETag": '"1"'}),
              lambda arrival: Reply("good", 304 if arrival.headers["If-None-Match"] else 200))
    weir.get(origin.url("/a"))
    weir.run("hold", origin.host, "1h")
    client = weir.send(origin.url("/a"))
    wait_until(lambda: weir.status()["waiting"] == 1)
    weir.run("purge", origin.url("/a"))
    weir.run("release", origin.host)
    assert client.response().text == "good"


def queued(weir):
    return sum(gate["queued"] + gate["in_flight"] for gate in weir.status()["gates"])


def test_one_refresh_spares_the_others_of_the_same_copy(origin, start_weir):
    weir = start_weir("interval = 1h\nstale = 1h")
    origin.on("/a", Reply("old", headers={"Cache-Control": "max-age=1", "Age": "2"}),
              Reply("new", headers={"Cache-Control": "max-age=3600"}))
    weir.get(origin.url("/a"))
    for caller in "abc":
        assert weir.get(origin.url("/a"), {"X-Caller": caller}).text == "old"
    weir.reload("interval = 100ms\nstale = 1h")
    wait_until(lambda: queued(weir) == 0)
    assert origin.count() == 2


def test_reload_that_makes_a_copy_fresh_drops_its_refresh(origin, start_weir):
    weir = start_weir("interval = 1h\nfresh = 1ms\nstale = 1h")
    weir.get(origin.url("/a"))
    wait_until(lambda: weir.get(origin.url("/a")).cache["ttl"] == "-1")
    weir.reload("interval = 0\nfresh = 1h")
    wait_until(lambda: queued(weir) == 0)
    assert origin.count() == 1


@pytest.mark.parametrize("status", [201, 500])
def test_large_answer_is_masked_throughout_and_stays_whole(origin, start_weir, status):
    filler = "x" * (2 << 20)
    origin.on("/a", Reply(KEY + filler + KEY, status))
    text = start_weir(with_key(origin)).request("POST", origin.url("/a")).text
    assert (len(text), text.count("*")) == (len(filler) + 2 * len(KEY), 2 * len(KEY))


def test_success_too_large_to_mask_is_still_delivered(origin, start_weir):
    origin.on("/a", Reply(b"x" * (17 << 20), 201))
    response = start_weir(with_key(origin)).request("POST", origin.url("/a"))
    assert (response.status, len(response.body)) == (201, 17 << 20)


def test_trace_does_not_show_the_configured_key(origin, start_weir):
    origin.on("/a", lambda arrival: Reply(arrival.head))
    text = start_weir(with_key(origin)).request("TRACE", origin.url("/a")).text
    assert "X-Api-Key" in text and KEY not in text


@pytest.mark.parametrize("rest", ["", "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"])
def test_refusal_with_a_broken_head_still_holds_the_gate(origin, start_weir, rest):
    weir = start_weir("interval = 0")
    origin.on("/a", Reply(raw="HTTP/1.1 429 No\r\nRetry-After: 3600\r\n" + rest))
    assert weir.get(origin.url("/a")).status == 502
    assert int(weir.get(origin.url("/b")).headers["Retry-After"]) > 3000
    assert origin.count() == 1


def test_a_crash_just_after_an_answer_leaves_only_the_remainder(make_origin, start_weir):
    weir = start_weir("timeout = 1h")
    for number in range(2, 10):
        origin = make_origin(f"127.0.0.{number}")
        weir.get(origin.url())
        weir.restart(crash=True)
        assert int(weir.get(origin.url("/other")).headers["Retry-After"]) <= 301
