"""A request reaches the origin as its client wrote it, by every way in, and so does the answer."""

import random

import pytest

from harness import Reply, curl
from harness.limits import turned_away

BINARY_BODY = random.Random(1).randbytes(300_000)
WEIRS_OWN = {"host", "via", "accept-encoding"}


@pytest.fixture
def weir(origin, start_weir):
    return start_weir(f"interval = 0\n[api stocks]\nurl = {origin.base}")


def ways_in(origin):
    return [origin.base, f"/{origin.base}", "/stocks"]


def clients_fields(arrival):
    return [field for field in arrival.headers.items() if field[0].lower() not in WEIRS_OWN]


def test_the_target_is_not_normalised(origin, weir):
    targets = ["/a%2Fb%2fc", "/a/../b/./c", "//a//b", "/a?", "/a?b=1&b=2&a", "/a?q=x+y%20z&e=",
               "/a;v=1?x[]=1&y={2}|3", "/caf%C3%A9", "/100%", "/a?next=http://b/?c"]

    for base in ways_in(origin):
        for target in targets:
            assert weir.get(base + target).status == 200

    assert [arrival.target for arrival in origin.arrivals] == targets * 3


def test_fields_keep_their_order_case_and_repeats(origin, weir):
    fields = [("x-lower", "1"), ("X-Twice", "a"), ("X-Empty", ""), ("X-Twice", "b"),
              ("Cookie", "a=1; b=2"), ("X-Latin", "caf\xe9"), ("Authorization", "Bearer abc")]

    for base in ways_in(origin):
        weir.get(f"{base}/a", fields)

    assert [clients_fields(arrival) for arrival in origin.arrivals] == [fields] * 3
    assert [arrival.headers.get_all("Host") for arrival in origin.arrivals] == [
        [origin.address]] * 3


def test_hop_by_hop_fields_stop_at_weir(origin, weir):
    origin.on("/a", Reply(headers={"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=5",
                                   "X-Kept": "1"}))

    answer = weir.get(origin.url("/a"), {
        "Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=5", "TE": "trailers",
        "Proxy-Connection": "keep-alive", "Proxy-Authorization": "Basic eDp5", "Weir-Wait": "5",
        "X-Kept": "1"})

    assert clients_fields(origin.arrivals[0]) == [("X-Kept", "1")]
    assert [answer.headers[name] for name in ("X-Hop", "Keep-Alive", "X-Kept")] == [None, None, "1"]


def test_via_is_added_in_both_directions(origin, weir):
    answer = weir.get(origin.url("/a"), {"Via": "1.1 earlier"})

    assert ", ".join(origin.arrivals[0].headers.get_all("Via")).startswith("1.1 earlier, 1.1 weir")
    assert answer.headers["Via"].startswith("1.1 weir")


def test_the_target_decides_the_host(origin, weir):
    weir.get(origin.url("/a"), {"Host": "elsewhere.invalid"})

    assert origin.arrivals[0].headers.get_all("Host") == [origin.address]


def test_any_method_passes_with_its_body_and_is_not_cached(origin, weir):
    methods = ["POST", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "QUERY"]
    origin.on("/a", lambda arrival: Reply(arrival.body, headers={"Cache-Control": "max-age=600"}))

    for method in methods:
        assert weir.request(method, origin.url("/a"), body=BINARY_BODY).body == BINARY_BODY

    assert [arrival.method for arrival in origin.arrivals] == methods
    assert clients_fields(origin.arrivals[0]) == [("Content-Length", str(len(BINARY_BODY)))]


def test_empty_and_chunked_bodies(origin, weir):
    weir.request("POST", origin.url("/a"), body="")
    weir.request("POST", origin.url("/a"), {"Transfer-Encoding": "chunked"},
                 "3\r\nabc\r\n2\r\nde\r\n0\r\n\r\n")

    assert [arrival.body for arrival in origin.arrivals] == [b"", b"abcde"]
    assert origin.arrivals[0].headers["Content-Length"] == "0"


def test_a_get_with_a_body_is_never_answered_with_anothers_copy(origin, weir):
    origin.on("/a", lambda arrival: Reply(arrival.body, headers={"Cache-Control": "max-age=600"}))

    bodies = [weir.request("GET", origin.url("/a"), body=body).body for body in ("1", "2", None)]

    assert bodies == [b"1", b"2", b""]


def test_the_answer_keeps_its_status_fields_and_bytes(origin, weir):
    fields = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Content-Type", "x/y; z=1"),
              ("Date", "Mon, 04 Jan 2027 00:00:00 GMT")]
    origin.on("/a", Reply(BINARY_BODY, 418, fields))

    answer = weir.get(origin.url("/a"))

    assert (answer.status, answer.body) == (418, BINARY_BODY)
    assert [field for field in answer.headers.items() if field[0] in dict(fields)] == fields


def test_every_framing_leaves_the_clients_connection_usable(origin, weir):
    chunked = Reply("2\r\nab\r\n1\r\nc\r\n0\r\nX-Trailer: 1\r\n\r\n",
                    headers={"Transfer-Encoding": "chunked"})
    cases = [("GET", chunked, 200, b"abc"),
             ("HEAD", Reply("abc"), 200, b""), ("GET", Reply(status=204), 204, b""),
             ("GET", Reply(raw="HTTP/1.0 200 OK\r\n\r\nabc"), 200, b"abc"),
             ("HEAD", chunked, 200, b"")]

    with weir.connect() as client:
        for number, (method, reply, status, body) in enumerate(cases):
            origin.on(f"/{number}", reply)
            answer = client.request(origin.url(f"/{number}"), method)
            assert (answer.status, answer.body) == (status, body)
        # With no length to give, libmicrohttpd would add a stray chunk unless told to close.
        assert (answer.headers["Connection"], client.read_to_end()) == ("close", b"")


def test_max_forwards_counts_down_and_stops_at_zero(origin, weir):
    weir.request("OPTIONS", origin.url("/a"), {"Max-Forwards": "3"})
    weir.request("OPTIONS", origin.url("/a"), {"Max-Forwards": "0"})

    assert [arrival.headers["Max-Forwards"] for arrival in origin.arrivals] == ["2"]


def test_weirs_own_proxy_variables_are_ignored(origin, make_origin, start_weir):
    decoy = make_origin()
    weir = start_weir(env={"http_proxy": decoy.base, "ALL_PROXY": decoy.base})

    assert weir.get(origin.url("/a")).status == 200
    assert (origin.count(), decoy.connections) == (1, 0)


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_the_ways_in_share_one_copy_and_one_gate(make_origin, authority, start_weir, tls):
    origin = make_origin(tls=tls)
    weir = start_weir(f"upstream-ca = {authority.pem}\n[api stocks]\nurl = {origin.base}")
    ways = [lambda path: curl(weir.url(f"/stocks{path}")),
            lambda path: curl(weir.url(f"/{origin.url(path)}")),
            lambda path: weir.curl(origin.url(path))]

    assert [way("/a?b=1").text for way in ways] == ["answer 1 to /a?b=1"] * 3
    assert all(turned_away(way("/other")) for way in ways)
    assert origin.count() == 1
