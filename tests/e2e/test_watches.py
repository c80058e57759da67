"""`watch` in the config: weir keeps URLs fresh by itself."""

import os
import time

import pytest

from harness import Reply, wait_until


def watching(origin, settings, *paths):
    lines = [f"watch = {origin.url(path)}" for path in paths]
    return "\n".join(["[api a]", f"url = {origin.base}", settings, *lines])


def test_readers_get_hits(origin, start_weir):
    weir = start_weir(watching(origin, "interval = 0\nfresh = 1h", "/a"))
    origin.wait_for(1)
    assert wait_until(lambda: weir.get(origin.url("/a")).hit)
    weir.restart()
    assert weir.get(origin.url("/a")).hit
    assert origin.count() == 1
    assert origin.arrivals[0].headers["User-Agent"].startswith("weir/")


def test_refreshes_when_the_copy_goes_stale(origin, start_weir):
    start_weir(watching(origin, "interval = 0\nfresh = 300ms", "/a"))
    assert origin.wait_for(3).time - origin.arrivals[0].time >= 0.3


def test_watches_take_turns_at_the_interval(origin, start_weir):
    start_weir(watching(origin, "interval = 50ms", "/a", "/b", "/c"))
    origin.wait_for(9)
    assert [arrival.path for arrival in origin.arrivals[:9]] == ["/a", "/b", "/c"] * 3
    assert min(origin.gaps()) >= 0.05


def test_two_watches_spread_a_quota_over_its_window(origin, start_weir):
    """Three seconds stand for the day."""
    start_weir(watching(origin, "interval = 0\nquota = 10 per 3s", "/a", "/b"))
    origin.wait_for(11)
    times = [arrival.time - origin.arrivals[0].time for arrival in origin.arrivals]
    assert [arrival.path for arrival in origin.arrivals[:10]] == ["/a", "/b"] * 5
    assert times[5] > 0.6 and times[10] >= 3


def test_client_goes_ahead_of_watches(origin, make_weir):
    weir = make_weir(watching(origin, "interval = 1h\nwait = forever", "/a")).start()
    origin.wait_for(1)
    weir.reload(watching(origin, "interval = 1h\nwait = forever\nfresh = 1h", "/b", "/c"))
    client = weir.send(origin.url("/client"))
    wait_until(lambda: weir.status()["waiting"] == 2)
    weir.reload(watching(origin, "interval = 20ms\nwait = forever\nfresh = 1h", "/b", "/c"))
    assert client.response().text == "answer 2 to /client"
    origin.wait_for(4)


def test_refresh_has_the_readers_headers_but_not_its_credentials(origin, start_weir):
    weir = start_weir(watching(origin, "interval = 50ms", "/a"))
    weir.get(origin.url("/a"), {"Accept": "text/csv", "Authorization": "Bearer abcdef"})
    refresh = origin.wait_for(origin.count() + 2)
    assert (refresh.headers["Accept"], refresh.headers["Authorization"]) == ("text/csv", None)


def test_origins_lifetime_and_errors_are_not_hammered(origin, start_weir):
    origin.on("/lasting", Reply("x", headers={"Cache-Control": "max-age=3600"}))
    origin.on("/broken", Reply("x", 500))
    weir = start_weir(watching(origin, "interval = 10ms", "/lasting", "/broken", "/clock")
                      + "\n[rule r]\napi = a\nmatch = /broken\nfresh = 1h")
    origin.wait_for(10, "/clock")
    assert (origin.count("/lasting"), origin.count("/broken")) == (1, 1)
    assert weir.log.count("cannot refresh the watched") == 1


def test_watch_waits_out_a_job(origin, start_weir):
    origin.on("/a", Reply("", 202), Reply("", 202), Reply("ready"))
    weir = start_weir(watching(
        origin, "interval = 0\nfresh = 1h\npoll-while = status 202\npoll-every = 10ms", "/a"))
    origin.wait_for(3)
    assert weir.get(origin.url("/a")).text == "ready"


def test_reload_adds_and_removes(origin, start_weir):
    weir = start_weir(watching(origin, "interval = 10ms", "/a"))
    origin.wait_for(2, "/a")
    weir.reload(watching(origin, "interval = 10ms", "/b"))
    origin.wait_for(1, "/b")
    count = origin.count("/a")
    origin.wait_for(5, "/b")
    assert origin.count("/a") == count


def cpu_seconds(process):
    tasks = f"/proc/{process.pid}/task"
    return sum(int(open(f"{tasks}/{task}/schedstat").read().split()[0])
               for task in os.listdir(tasks)) / 1e9


@pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="needs scheduler statistics")
def test_watches_and_polls_that_are_not_due_use_no_cpu(origin, make_origin, start_weir):
    polled, polls = make_origin("127.0.0.2"), 10000 if os.environ.get("WEIR_LONG") else 200
    polled.on("*", Reply("", 202))
    weir = start_weir("interval = 0\npoll-while = status 202\npoll-every = 1h\n" + watching(
        origin, "quota = 10 per day", *(f"/{number}" for number in range(10000))))
    with weir.connect() as client:
        for number in range(polls):
            client.request(polled.url(f"/{number}"), headers={"Weir-Wait": "0"})
    polled.wait_for(polls)
    assert len((status := weir.status())["polls"]) + status["omitted"]["polls"] == polls

    def idles():
        before = cpu_seconds(weir.process)
        time.sleep(1)
        print("CPU seconds in a second:", used := cpu_seconds(weir.process) - before)
        return 0 <= used < 0.002
    wait_until(idles, "a second without work", timeout=15)
    assert (origin.count(), polled.count()) == (1, polls)
