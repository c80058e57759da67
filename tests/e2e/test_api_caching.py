"""Where weir decides: rules, intervals, and what counts as the same request or as data."""

import gzip
import itertools
import threading

import pytest

from harness import Reply, wait_until

RULE = "interval = 0\nfresh = 1h\n"
GZIP = {"Accept-Encoding": "gzip, deflate, br"}


def packed(text, mtime=0, **fields):
    return Reply(gzip.compress(text.encode(), mtime=mtime), 200,
                 {"Content-Encoding": "gzip", **fields})


def test_a_rule_overrides_origin_and_client(origin, start_weir):
    weir = start_weir(RULE)
    origin.on("/", Reply("x", 200, {"Cache-Control": "no-store, private", "Expires": "0"}))
    for headers in ({}, {"Cache-Control": "no-cache"}, {"Cache-Control": "max-age=0"}):
        assert weir.get(origin.url(), {"Authorization": "Bearer one", **headers}).text == "x"
    assert origin.count() == 1


def test_never_always_asks(origin, start_weir):
    weir = start_weir("interval = 0\nfresh = never")
    origin.on("/", Reply("x", 200, {"Cache-Control": "max-age=600", "ETag": '"1"'}), Reply("", 304))
    assert [weir.get(origin.url()).text for _ in range(3)] == ["x"] * 3
    assert origin.count() == 3


def test_hits_are_free_while_the_gate_is_shut(origin, start_weir):
    weir = start_weir()
    origin.on("/", Reply("x", 200, {"ETag": '"1"'}))
    assert weir.get(origin.url(), {"If-None-Match": '"1"'}).status == 304
    assert origin.arrivals[0].headers["If-None-Match"] is None
    assert weir.get(origin.url("/other")).status == 429
    with weir.connect() as connection:
        answers = [connection.request(origin.url()) for _ in range(1000)]
    assert all(answer.hit and answer.text == "x" for answer in answers)
    assert 200 < int(answers[0].cache["ttl"]) <= 330
    assert origin.count() == 1


def test_fifty_clients_share_a_fetch_that_the_first_has_left(origin, start_weir):
    weir = start_weir()
    release = threading.Event()
    origin.on("/", Reply("x", after=release))
    first = weir.send(origin.url())
    origin.wait_for(1)
    others = [weir.send(origin.url()) for _ in range(49)]
    first.close()
    release.set()
    for connection in others:
        with connection:
            assert connection.response().text == "x"
    assert origin.count() == 1


def test_failed_refreshes_leave_the_good_copy(origin, start_weir):
    weir = start_weir("""
        interval = 0
        timeout = 1s
        stale = 1h
        store-if = not json /error
    """)
    lasting = {"Cache-Control": "max-age=600"}
    failures = [Reply(json={"error": "busy"}, headers=lasting), Reply("oops", 500, lasting),
                Reply(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}"), Reply(delay=60)]
    origin.on("/", Reply(json={"price": 1}, headers={"Cache-Control": "max-age=0"}), *failures)
    weir.get(origin.url())
    assert weir.get(origin.url()).json() == {"error": "busy"}
    for _ in failures[1:]:
        answer = weir.get(origin.url())
        assert (answer.json(), answer.cache["fwd"]) == ({"price": 1}, "stale")
        assert int(answer.cache["ttl"]) < 0
    assert origin.count() == 5


def test_store_if_reads_through_gzip(origin, start_weir):
    weir = start_weir(RULE + "store-if = not json /Note")
    origin.on("/", packed('{"Note": "slow down"}'), packed('{"price": 1}'))
    assert [weir.get(origin.url(), GZIP).hit for _ in range(3)] == [False, False, True]


def test_a_plain_client_reads_what_a_gzip_client_fetched(origin, start_weir):
    weir = start_weir()
    text = "".join(f"line {number}\n" for number in range(50000))
    origin.on("/", packed(text, ETag='"1"'))
    assert gzip.decompress(weir.get(origin.url(), GZIP).body).decode() == text
    assert origin.arrivals[0].headers["Accept-Encoding"] == "gzip"

    assert weir.request("HEAD", origin.url()).headers["Content-Encoding"] is None
    assert weir.get(origin.url(), {"If-None-Match": 'W/"1"'}).status == 304
    plain = weir.get(origin.url())
    assert (plain.hit, plain.headers["Content-Encoding"], plain.text) == (True, None, text)
    assert weir.get(origin.url(), GZIP).headers["Content-Encoding"] == "gzip"
    assert origin.count() == 1


def test_late_data_is_picked_up(origin, start_weir):
    weir = start_weir("interval = 0\nfresh = 2s\nrecheck = 200ms for 1h")
    origin.on("/", packed("old", 1), packed("old", 2), Reply("", 404), packed("old", 3),
              packed("new"))

    def published():
        text = gzip.decompress(weir.get(origin.url(), GZIP).body).decode()
        assert text in ("old", "new")
        return text == "new"

    wait_until(published, "the new data")
    assert origin.count() == 5
    times = [arrival.time for arrival in origin.arrivals]
    assert times[4] - times[0] > 2


def test_not_yet_published_is_remembered_until_the_recheck(origin, start_weir):
    weir = start_weir("interval = 0\nfresh = 1h\nrecheck = 10m for 4h")
    origin.on("/", Reply("", 204))
    weir.get(origin.url())
    answer = weir.get(origin.url())
    assert answer.status == 204 and 500 < int(answer.cache["ttl"]) <= 600


def test_equal_requests(origin, start_weir):
    weir = start_weir(RULE + "ignore = _\nignore = header X-Nonce")
    first = weir.get(origin.url("/?b=1&a=%2f&b=2&_=1"), {"User-Agent": "a", "X-Nonce": "1"})
    assert origin.arrivals[0].target == "/?b=1&a=%2f&b=2&_=1"
    same = weir.get(origin.url("/?a=%2f&_=2&b=1&b=2"), {"Accept": "*/*", "traceparent": "2"})
    assert (same.hit, same.text) == (True, first.text)
    assert not weir.get(origin.url("/?a=%2f&b=2&b=1")).hit


def test_bodies_are_part_of_the_key(origin, start_weir):
    weir = start_weir(RULE + "methods = GET HEAD POST")
    origin.on("/", lambda arrival: Reply(arrival.method.encode() + arrival.body))
    requests = list(itertools.product(["GET", "POST"], ["", "a", "b"]))
    for method, body in requests * 2:
        assert weir.request(method, origin.url(), None, body).text == method + body
    assert origin.count() == len(requests)


@pytest.mark.parametrize("config, lifetime, names", [
    (RULE, "no-store", ["Authorization", "Cookie", "X-Api-Key", "X-Tenant", "Accept"]),
    ("interval = 0", "public, max-age=600", ["Authorization", "Cookie", "X-Api-Key"]),
])
def test_callers_share_neither_answer_nor_fetch(origin, start_weir, config, lifetime, names):
    weir = start_weir(config + "\nconcurrency = 64")
    callers = [{}] + [{name: value} for name in names for value in "AB"]
    everyone = threading.Barrier(len(callers))

    def greet(arrival):
        everyone.wait(30)  # every fetch is in flight at once
        seen = {name: arrival.headers[name] for name in names if name in arrival.headers}
        return Reply(json=seen, headers={"Cache-Control": lifetime})

    origin.on("/", greet)
    connections = [weir.send(origin.url(), headers=headers) for headers in callers]
    for connection, headers in zip(connections, callers):
        with connection:
            assert connection.response().json() == headers
    for headers in callers:
        assert weir.get(origin.url(), headers).json() == headers
    assert origin.count() == len(callers)


def test_a_sealed_copy_outlives_an_ignored_token(origin, start_weir):
    weir = start_weir("fresh = 1h\nignore = header Authorization")
    item = "Zq81LmXw02KdPe7T"  # looks like a key, so its echo seals the copy
    url = origin.url(f"/items/{item}")
    assert item in weir.get(url, {"Authorization": "Bearer monday"}).text
    weir.restart()
    assert weir.get(url, {"Authorization": "Bearer tuesday"}).hit


def test_links_lead_back_through_weir_without_its_key(origin, start_weir):
    weir = start_weir(f"[api a]\nurl = {origin.base}\nfresh = 1h\nquery = key=our-key\n"
                      "interval = 0")
    origin.on("/list", lambda arrival: Reply(arrival.query.split("&")[0], 200, {
        "Link": f'<{origin.base}/list?page=2&key=our-key>; rel="next"'}))
    for way in ("/a", f"/{origin.base}"):
        link = weir.get(f"{way}/list?page=1").headers["Link"]
        assert "our-key" not in link
        target = link[1:link.index(">")].removeprefix(weir.url(""))
        assert weir.get(target).text == "page=2"
    assert [a.query for a in origin.arrivals] == [f"page={n}&key=our-key" for n in (1, 2)]
