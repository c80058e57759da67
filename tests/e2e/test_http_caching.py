"""Where the origin decides: RFC 9111 and RFC 5861, for a shared cache."""

import threading

import pytest

from harness import Reply, wait_until

FRESH = {"Cache-Control": "max-age=600"}
MODIFIED = "Wed, 01 Jan 2020 00:00:00 GMT"


def stale(directives="", **fields):
    """Headers for an answer that is ten seconds past its freshness when it arrives."""
    return {"Cache-Control": f"max-age=60, {directives}", "Age": "70", **fields}


@pytest.fixture
def weir(start_weir):
    return start_weir("interval = 0")


def test_what_is_reused(origin, weir):
    cases = [
        (200, FRESH, True),
        (200, {"Cache-Control": "max-age=0, s-maxage=600"}, True),
        (200, {"Expires": "Sun, 21 Nov 2286 04:46:39 GMT"}, True),
        (200, {"Last-Modified": MODIFIED}, True),
        (404, {"Last-Modified": MODIFIED}, True),
        (301, {"Location": "/elsewhere", **FRESH}, True),
        (500, FRESH, True),
        (200, {}, False),
        (200, stale(), False),
        (200, {"Expires": "0", "Last-Modified": MODIFIED}, False),
        (200, {"Cache-Control": "max-age=600, private"}, False),
        (200, {"Cache-Control": "max-age=600, no-store"}, False),
        (200, {"Cache-Control": "max-age=600, no-cache"}, False),
        (200, {"Vary": "*", **FRESH}, False),
        (403, {"Last-Modified": MODIFIED}, False),
    ]
    for number, (status, headers, reused) in enumerate(cases):
        path = f"/{number}"
        origin.on(path, Reply("first", status, headers), Reply("second", status, headers))
        weir.get(origin.url(path))
        again = weir.get(origin.url(path))
        expected = (status, "first" if reused else "second", reused)
        assert (again.status, again.text, again.hit) == expected, headers


def test_a_hit_tells_its_age_and_keeps_nothing_personal(origin, weir):
    origin.on("/", Reply("x", 200, {
        **FRESH, "Age": "100", "Set-Cookie": "a=1", "X-RateLimit-Remaining": "7", "X-Kept": "1",
        "Connection": "X-Hop", "X-Hop": "1"}))
    miss, hit = weir.get(origin.url()), weir.get(origin.url())

    assert miss.cache["fwd"] == "uri-miss"
    assert (miss.headers["Set-Cookie"], miss.headers["X-RateLimit-Remaining"]) == ("a=1", "7")
    [age] = map(int, hit.headers.get_all("Age"))
    assert age >= 100 and age + int(hit.cache["ttl"]) in (599, 600)
    assert (hit.headers["X-Kept"], hit.headers["Date"]) == ("1", miss.headers["Date"])
    assert not any(hit.headers[name] for name in ("Set-Cookie", "X-RateLimit-Remaining", "X-Hop"))


def test_variants_live_side_by_side(origin, weir):
    origin.on("/", lambda a: Reply(a.headers["Unit"] or "none", 200, {**FRESH, "Vary": "Unit"}))
    for other in "12":
        for unit in ("metric", "imperial", None):
            headers = {"Other": other, **({"Unit": unit} if unit else {})}
            assert weir.get(origin.url(), headers).text == (unit or "none")
    assert origin.count() == 3


def test_a_304_renews_the_copy_and_its_headers(origin, weir):
    origin.on("/", Reply("body", 200, stale(ETag='"1"', A="old", B="kept")),
              Reply("", 304, {**FRESH, "ETag": '"1"', "A": "new"}))
    weir.get(origin.url())
    renewed = weir.get(origin.url(), {"If-None-Match": '"0"'})
    hit = weir.get(origin.url())

    assert origin.arrivals[1].headers.get_all("If-None-Match") == ['"1"']
    assert (renewed.cache["fwd"], renewed.cache["fwd-status"], hit.hit) == ("stale", "304", True)
    for answer in (renewed, hit):
        assert (answer.status, answer.text) == (200, "body")
        assert (answer.headers["A"], answer.headers["B"]) == ("new", "kept")


def test_conditionals_ranges_and_head_come_from_one_copy(origin, weir):
    origin.on("/", Reply("0123456789", 200, {**FRESH, "ETag": '"1"', "Last-Modified": MODIFIED}))
    weir.get(origin.url())
    cases = [
        ({"If-None-Match": '"0", W/"1"'}, 304, "", None),
        ({"If-Modified-Since": MODIFIED}, 304, "", None),
        ({"If-None-Match": '"0"', "If-Modified-Since": MODIFIED}, 200, "0123456789", None),
        ({"Range": "bytes=2-4"}, 206, "234", "bytes 2-4/10"),
        ({"Range": "bytes=-1", "If-Range": '"1"'}, 206, "9", "bytes 9-9/10"),
        ({"Range": "bytes=-1", "If-Range": '"0"'}, 200, "0123456789", None),
        ({"Range": "bytes=10-"}, 416, "", "bytes */10"),
    ]
    with weir.connect() as connection:  # a wrong length would upset the next answer
        head = connection.request(origin.url(), "HEAD")
        assert (head.hit, head.headers["Content-Length"]) == (True, "10")
        for headers, *expected in cases:
            answer = connection.request(origin.url(), "GET", headers)
            assert [answer.status, answer.text, answer.headers["Content-Range"]] == expected
    assert origin.count() == 1


def test_parts_and_heads_never_pass_for_the_whole(origin, weir):
    origin.on("/", Reply("01", 206, {**FRESH, "Content-Range": "bytes 0-1/4"}),
              Reply("", 304, FRESH), Reply("0123", 200, FRESH))
    assert weir.get(origin.url(), {"Range": "bytes=0-1"}).text == "01"
    assert weir.get(origin.url(), {"If-None-Match": '"1"'}).status == 304
    assert weir.request("HEAD", origin.url()).headers["Content-Length"] == "4"
    assert weir.get(origin.url()).text == "0123"


def test_a_whole_answer_to_a_range_is_kept(origin, weir):
    origin.on("/", Reply("0123", 200, FRESH))
    weir.get(origin.url(), {"Range": "bytes=0-1"})
    answer = weir.get(origin.url())
    assert (answer.hit, answer.text) == (True, "0123")


def test_a_successful_write_invalidates(origin, weir):
    paths = ("/list", "/item", "/other")

    def hits():
        return [weir.get(origin.url(path)).hit for path in paths]

    def serve(arrival):
        if arrival.method == "GET":
            return Reply("x", 200, FRESH)
        return Reply("", int(arrival.body), {"Location": "item"})

    origin.on("*", serve)
    hits()
    weir.request("POST", origin.url("/list"), None, "400")
    assert hits() == [True, True, True]
    weir.request("POST", origin.url("/list"), None, "201")
    assert hits() == [False, False, True]


def test_request_directives(origin, weir):
    def ask(path, directives):
        return weir.get(origin.url(path), {"Cache-Control": directives})

    origin.on("/fresh", Reply("x", 200, {**FRESH, "Age": "100"}))
    origin.on("/stale", Reply("x", 200, stale()))
    assert ask("/fresh", "only-if-cached").status == 504
    assert origin.count() == 0
    ask("/fresh", "no-store")
    assert ask("/fresh", "").cache["fwd"] == "uri-miss"
    assert ask("/fresh", "only-if-cached, max-age=500, min-fresh=100").hit
    for directives in ("no-cache", "max-age=50", "min-fresh=550"):
        assert ask("/fresh", directives).cache["fwd"] == "request"

    ask("/stale", "")
    assert not ask("/stale", "max-stale=5").hit
    assert int(ask("/stale", "max-stale=500").cache["ttl"]) <= -10


def test_authorized_answers_need_the_origins_consent(origin, weir):
    origin.on("/plain", Reply("x", 200, FRESH))
    origin.on("/public", Reply("x", 200, {"Cache-Control": "max-age=600, public"}))
    for path, expected in (("/plain", [False] * 3), ("/public", [False, True, False])):
        assert [weir.get(origin.url(path), {"Authorization": who}).hit
                for who in ("one", "one", "two")] == expected


def test_stale_while_revalidate_does_not_wait(origin, weir):
    release = threading.Event()
    origin.on("/", Reply("old", 200, stale("stale-while-revalidate=600")),
              Reply("new", 200, FRESH, after=release))
    assert [weir.get(origin.url()).text for _ in range(4)] == ["old"] * 4
    release.set()
    wait_until(lambda: weir.get(origin.url()).text == "new", "the refreshed copy")
    assert origin.count() == 2


@pytest.mark.parametrize("config, allowed, forbidden", [
    ("", ["stale-if-error=600"], ["", "stale-if-error=5", "stale-if-error=600, must-revalidate"]),
    ("stale = 10m", [""], ["must-revalidate", "proxy-revalidate", "no-cache", "s-maxage=60"]),
])
def test_stale_copies_stand_in_only_where_allowed(origin, start_weir, config, allowed, forbidden):
    weir = start_weir(f"interval = 0\n{config}")
    for number, directives in enumerate(allowed + forbidden):
        path = f"/{number}"
        origin.on(path, Reply("old", 200, stale(directives, ETag='"1"')), Reply("", 500),
                  Reply(raw=b""), Reply("", 404))
        statuses = [weir.get(origin.url(path)).status for _ in range(4)]
        assert statuses[1:] == ([200, 200, 404] if directives in allowed else [500, 502, 404])
