"""Requests that are ambiguous, too large or too slow, and connections that are too many."""

import contextlib
import os
import resource
import select
import socket
import time

import pytest

from harness import Reply, wait_until


def raw(weir, request):
    with weir.connect() as connection:
        return connection.send_raw(request).response()


def test_ambiguous_requests_never_reach_the_origin(origin, start_weir):
    weir = start_weir("interval = 0")
    heads = [
        "Content-Length: 5\r\nTransfer-Encoding: chunked",
        "Content-Length: 0\r\nContent-Length: 5",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Host: other",
        "X-Space : 1",
        "X-Return: a\rb",
        "Weir-Wait: soon",
    ]
    for head in heads:
        answer = raw(weir, f"POST {origin.url()} HTTP/1.1\r\nHost: x\r\n{head}\r\n\r\n")
        assert answer.status in (400, 501), head
    assert origin.count() == 0


def test_other_schemes_and_userinfo_are_refused_without_being_quoted(origin, start_weir):
    weir = start_weir("interval = 0")
    for url in [f"http://me:hunter2@{origin.address}/", f"ftp://{origin.address}/",
                "file:///nonexistent"]:
        for target in (url, "/" + url):
            answer = raw(weir, f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert answer.status == 400, target
            assert "hunter2" not in answer.text
    assert origin.count() == 0


def test_weir_does_not_call_itself(origin, start_weir):
    weir = start_weir("interval = 0")
    assert weir.get("/" + weir.url("/x")).status == 508
    assert weir.get(f"/https://{weir.address}/x").status == 508
    assert "gates" in weir.get(weir.url("/_weir/status")).json()

    weir.get(origin.url("/first"))
    again = weir.get(origin.url("/second"), {"Via": origin.arrivals[0].headers["Via"]})
    assert again.status == 508 and origin.count() == 1


def test_each_limit_of_a_head_has_its_edge(origin, start_weir):
    weir = start_weir("interval = 0")
    long_url = origin.url("/").ljust(16 * 1024, "a")
    query = origin.url("/?") + "&".join(f"p{n}=1" for n in range(256))
    fields = {f"X-{n}": "1" for n in range(127)}  # and Host
    edges = [
        (414, (long_url,), (long_url + "a",)),
        (414, (query,), (query + "&more",)),
        (414, (query,), (query + "&more" * 900,)),
        (431, (origin.url(), fields), (origin.url(), fields | {"X-More": "1"})),
        (431, (origin.url(), {"X": "a" * 30_000}), (origin.url(), {"X": "a" * 31_700})),
        (431, (origin.url(), {"Cookie": "a" * 15_000}), (origin.url(), {"Cookie": "a" * 16_000})),
    ]
    for status, within, beyond in edges:
        assert weir.get(*within).status == 200
        count = origin.count()
        assert weir.get(*beyond).status == status
        assert origin.count() == count


def test_heads_that_do_not_fit_together_get_an_error_and_the_copy_is_kept(origin, start_weir):
    weir = start_weir()
    origin.on("*", Reply("x", headers={"X-Big": "b" * 20_000}))

    crowded = weir.get(origin.url(), {"User-Agent": "a" * 20_000})
    assert crowded.status == 502 and "32 KiB" in crowded.json()["detail"]
    assert weir.get(origin.url()).hit


def test_a_body_past_the_limit_is_refused_before_it_is_read(origin, start_weir):
    weir = start_weir("interval = 0")
    answer = weir.request("PUT", origin.url(), {"Content-Length": (2 << 30) + 1})
    assert answer.status == 413 and "2 GiB" in answer.json()["detail"]
    assert origin.count() == 0


def test_bad_connects_are_refused(start_weir):
    weir = start_weir()
    assert raw(weir, "CONNECT nowhere\r\n\r\n").status == 400
    assert raw(weir, f"CONNECT localhost:1 HTTP/1.1\r\nX: {'a' * 8192}\r\n\r\n").status == 431
    with weir.connect() as connection:
        assert connection.request("/_weir/status").status == 200
        assert connection.request("localhost:1", "CONNECT").status == 400


def test_dawdlers_are_dropped_but_not_clients_at_the_gate(origin, start_weir):
    weir = start_weir("wait = forever")
    weir.get(origin.url("/first"))
    with contextlib.ExitStack() as stack:
        patient = stack.enter_context(weir.send(origin.url("/second")))
        dawdlers = [stack.enter_context(connection).socket for connection in [
            weir.connect().send_raw("GET /"),
            weir.connect().send_raw("GET / HTTP/1.1\r\nX: "),
            weir.connect().send_raw("CONNECT localhost:1 HTTP/1.1\r\nX: "),
            weir.connect().tunnel("localhost:1").send_raw(b"\x16\x03\x01\x02\x00"),
        ]]
        silent = stack.enter_context(weir.connect().tunnel("localhost:1")).socket
        start = time.monotonic()
        while dawdlers:
            assert time.monotonic() - start < 60
            ended, _, _ = select.select(dawdlers, [], [], 1)
            dawdlers = [sock for sock in dawdlers if sock not in ended]
            for sock in dawdlers:
                with contextlib.suppress(OSError):
                    sock.send(b"a")
        assert time.monotonic() - start > 10
        assert silent.recv(1) == b""
        assert select.select([patient.socket], [], [], 0)[0] == []


def cpu_seconds(weir):
    with open(f"/proc/{weir.process.pid}/stat") as stat:
        fields = stat.read().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def crowd(stack, weir, count):
    """Connections that stop in a handshake, their first line, a CONNECT, or before a word."""
    stack.enter_context(weir.connect().tunnel("localhost:1").send_raw(b"\x16\x03\x01\x02\x00"))
    openings = [b"GET /", b"CONNECT loc", b""]
    for number in range(count):
        sock = stack.enter_context(socket.create_connection((weir.host, weir.port)))
        sock.send(openings[number % 3])


def is_hit(weir, url):
    with contextlib.suppress(OSError):
        return weir.get(url).hit


def is_at_rest(weir):
    before = cpu_seconds(weir)
    time.sleep(0.5)
    return cpu_seconds(weir) - before <= 0.05


def test_thousands_of_idle_connections_cost_nothing(origin, start_weir):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    weir = start_weir()
    weir.get(origin.url())
    with contextlib.ExitStack() as stack:
        crowd(stack, weir, min(5000, hard // 2))
        assert weir.get(origin.url()).hit
        wait_until(lambda: is_at_rest(weir), "rest")


def test_a_crowd_past_the_descriptors_gives_way_to_hits(origin, start_weir):
    weir = start_weir("interval = 0\nfresh = 1h", wrapper=["prlimit", "--nofile=200"])
    weir.get(origin.url())
    with contextlib.ExitStack() as stack:
        crowd(stack, weir, 400)
        wait_until(lambda: is_hit(weir, origin.url()), "a hit")
        wait_until(lambda: is_at_rest(weir), "rest")
    wait_until(lambda: weir.get(origin.url("/miss")).status == 200, "a miss")


def test_running_out_of_descriptors_does_not_spin(origin, start_weir):
    weir = start_weir()
    weir.get(origin.url())
    soft, hard = resource.prlimit(weir.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(weir.process.pid, resource.RLIMIT_NOFILE, (3, hard))
    with weir.send(origin.url()) as connection:
        wait_until(lambda: is_at_rest(weir), "rest")
        resource.prlimit(weir.process.pid, resource.RLIMIT_NOFILE, (soft, hard))
        assert connection.response().hit


@pytest.mark.skipif(not os.environ.get("WEIR_LONG"), reason="sends 2 GiB")
def test_a_chunked_body_is_refused_at_the_limit(origin, start_weir):
    weir = start_weir("interval = 0")
    chunk = b"100000\r\n" + bytes(1 << 20) + b"\r\n"
    with weir.send(origin.url(), "PUT", {"Transfer-Encoding": "chunked"}) as connection:
        for _ in range(2048):
            connection.send_raw(chunk)
        assert connection.send_raw(b"1\r\nx\r\n").response().status == 413
    assert origin.count() == 0


def test_a_page_by_prefix_cannot_act_as_weir_itself(origin, start_weir):
    weir = start_weir()
    browser = {"Sec-Fetch-Site": "none"}
    for _ in ("miss", "hit"):
        assert weir.get("/" + origin.url(), browser).headers["Content-Security-Policy"] == "sandbox"
    assert weir.get(origin.url(), browser).headers["Content-Security-Policy"] is None
