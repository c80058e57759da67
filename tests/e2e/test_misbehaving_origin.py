"""Whatever an origin does wrong, the client can tell, nothing is stored, and the gate holds."""

import gzip
import http.client
import threading

import pytest

from harness import Reply, wait_until

OK = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=600\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def endlessly(first, piece, pause=0):
    def handler(arrival):
        arrival.send(first)
        while True:
            arrival.send(piece)
            arrival.pause(pause)
    return handler


FAULTS = {
    "nothing": (Reply(raw=b""), 502),
    "cut status line": (Reply(raw=b"HTTP/1.1 2"), 502),
    "cut head": (Reply(raw=OK), 502),
    "cut body": (Reply(raw=OK + b"Content-Length: 10\r\n\r\nshort"), 502),
    "cut chunks": (Reply(raw=CHUNKED + b"5\r\nshort\r\n"), 502),
    "bad chunks": (Reply(raw=CHUNKED + b"zz\r\nshort\r\n0\r\n\r\n"), 502),
    "two lengths": (Reply(raw=OK + b"Content-Length: 2\r\nContent-Length: 5\r\n\r\nshort"), 502),
    "length and chunks": (Reply(raw=OK + b"Content-Length: 5\r\n" + CHUNKED[len(OK):]
                                + b"0\r\n\r\n"), 502),
    "garbage": (Reply(raw=bytes(range(256)) * 8), 502),
    "switching protocols": (Reply(raw=b"HTTP/1.1 101 Switching Protocols\r\n\r\n"), 502),
    "endless headers": (endlessly(OK, b"X-More: 1\r\n" * 100), 502),
    "endless line": (endlessly(OK + b"X-Long: ", b"a" * 4096), 502),
    "interim flood": (endlessly(b"", b"HTTP/1.1 102 Processing\r\n\r\n" * 100), 502),
    "dribbled head": (endlessly(OK + b"X-Slow: ", b"a", pause=0.1), 504),
    "silence": (lambda arrival: arrival.pause(), 504),
}


def test_each_fault_is_an_error_that_spends_the_slot_and_stores_nothing(make_origin, start_weir):
    weir = start_weir("timeout = 2s\nwait = 0")
    origins = {name: make_origin(f"127.0.0.{n}") for n, name in enumerate(FAULTS, 2)}
    for name, origin in origins.items():
        origin.on("*", FAULTS[name][0])
    connections = {name: weir.send(origin.url()) for name, origin in origins.items()}

    for name, connection in connections.items():
        with connection:
            try:
                answer = connection.response()
            except http.client.IncompleteRead:
                assert name in ("cut body", "cut chunks", "bad chunks")
            else:
                assert answer.status == FAULTS[name][1], name
                assert "weir; error=" in answer.headers["Proxy-Status"], name
                assert origins[name].address in answer.json()["detail"], name
        again = weir.get(origins[name].url())
        assert again.status == 429 and int(again.headers["Retry-After"]) > 280, name
        assert origins[name].count() == 1, name


@pytest.mark.parametrize("head", [OK + b"Content-Length: 10\r\n\r\n12345",
                                  CHUNKED + b"5\r\n12345\r\n"], ids=["length", "chunked"])
@pytest.mark.parametrize("ending", ["close", "stall"])
def test_a_body_that_fails_while_streaming_is_visibly_broken(origin, start_weir, head, ending):
    weir = start_weir("interval = 0\ntimeout = 1s")
    begun = threading.Event()

    def handler(arrival):
        arrival.send(head)
        arrival.pause(until=begun if ending == "close" else None)

    origin.on("*", handler, Reply("whole"))
    with weir.send(origin.url()) as connection, connection.begin() as answer:
        assert answer.status == 200
        begun.set()
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            answer.read()
    assert weir.get(origin.url()).text == "whole"


def test_a_body_without_a_length_is_stored_only_if_it_shows_itself_whole(origin, start_weir):
    weir = start_weir("interval = 0")
    bodies = {"/text": b"who knows", "/cut": b'{"a": [1, 2', "/json": b'{"a": [1, 2]}'}
    for path, body in bodies.items():
        origin.on(path, Reply(raw=OK + b"\r\n" + body))
        assert [weir.get(origin.url(path)).body for _ in range(2)] == [body, body]
    assert [origin.count(path) for path in bodies] == [2, 2, 1]


def test_an_endless_body_frees_the_gate_and_ends_with_its_last_reader(origin, start_weir):
    weir = start_weir("interval = 100ms\ntimeout = 1s\nmax-object = 1M")
    origin.on("/endless", endlessly(CHUNKED, b"8000\r\n" + b"x" * 0x8000 + b"\r\n", pause=0.02))

    with weir.send(origin.url("/endless")) as connection, connection.begin() as answer:
        assert answer.read(100_000) == b"x" * 100_000
        assert weir.get(origin.url("/next")).status == 200
        assert origin.seen("/next")[0].time - origin.seen("/endless")[0].time >= 1.1
    weir.wait_for_log("no client was left")
    cached = weir.get(origin.url("/endless"), {"Cache-Control": "only-if-cached"})
    assert cached.status == 504


def test_events_are_relayed_as_they_come(origin, start_weir):
    weir = start_weir("interval = 0")
    seen = threading.Event()

    def handler(arrival):
        arrival.send(CHUNKED + b"6\r\nfirst\n\r\n")
        arrival.pause(until=seen)
        arrival.send(b"5\r\nlast\n\r\n0\r\n\r\n")

    origin.on("*", handler)
    with weir.send(origin.url()) as connection, connection.begin() as answer:
        assert answer.readline() == b"first\n"
        seen.set()
        assert answer.read() == b"last\n"


def test_a_gzip_bomb_is_judged_by_its_opening_and_never_decoded_whole(origin, start_weir):
    weir = start_weir('store-if = not body contains "error"')
    bomb = gzip.compress(bytes(1 << 24)) * 64  # a gibibyte
    origin.on("*", Reply(bomb, headers={"Content-Encoding": "gzip"}))

    assert weir.get(origin.url(), {"Accept-Encoding": "gzip"}).body == bomb
    with weir.send(origin.url()) as connection, connection.begin() as answer:
        decoded = 0
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            while piece := answer.read(1 << 20):
                decoded += len(piece)
    assert 0 < decoded <= 257 << 20
    assert origin.count() == 1


def test_an_answer_for_a_client_that_left_is_still_kept(origin, start_weir):
    weir = start_weir()
    left = threading.Event()
    origin.on("*", Reply(b"x" * 3_000_000, after=left))

    with weir.send(origin.url()):
        origin.wait_for(1)
    left.set()
    wait_until(lambda: "stored" in weir.log, "the store")
    assert len(weir.get(origin.url()).body) == 3_000_000
    assert origin.count() == 1


def test_a_refusal_holds_the_gate_while_its_body_stalls(origin, start_weir):
    weir = start_weir('interval = 0\nhalt = body contains "banned"')
    asked = threading.Event()

    def handler(arrival):
        arrival.send(b"HTTP/1.1 429 Slow\r\nContent-Length: 6\r\n\r\nban")
        arrival.pause(until=asked)
        arrival.send(b"ned")

    origin.on("*", handler)
    with weir.send(origin.url()) as first:
        wait_until(lambda: any(gate["holds"] for gate in weir.status()["gates"]), "the hold")
        assert weir.get(origin.url("/other")).status == 429
        asked.set()
        assert first.response().text == "banned"
    assert "weir release" in weir.get(origin.url("/other")).json()["detail"]
    assert origin.count() == 1


def test_a_refusal_too_large_to_hold_is_an_error(origin, start_weir):
    weir = start_weir("interval = 0")
    origin.on("*", Reply(bytes(17 << 20), 429))

    answer = weir.get(origin.url())
    assert answer.status == 502 and "16 MiB" in answer.json()["detail"]
    assert weir.get(origin.url()).status == 429
    assert origin.count() == 1
