"""weir get."""

import contextlib
import gzip
import os
import pty
import signal
import socket
import subprocess
import threading

import pytest

from harness import Reply, wait_until

POLLING = "interval = 0\npoll-while = status 202\npoll-every = 10ms\n"


@contextlib.contextmanager
def on_terminal(weir, *arguments):
    """Gives the command, and a function that waits for text on its standard error."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        with contextlib.suppress(BlockingIOError):
            screen.extend(os.read(ours, 4096))
        return text in screen.decode()
    try:
        yield (weir.spawn("get", *arguments, stderr=theirs),
               lambda text: wait_until(lambda: shows(text), f"{text!r} on the terminal"))
    finally:
        os.close(ours)
        os.close(theirs)


def test_prints_the_body_alone_and_starts_its_own_proxy(origin, make_weir):
    weir, body = make_weir(), bytes(range(256)) * 2000
    origin.on("/a", Reply(gzip.compress(body), headers={"Content-Encoding": "gzip"}))
    for _ in range(2):
        result = weir.run("get", origin.url("/a"), text=False)
        assert (result.stdout == body, result.stderr) == (True, b"")
    assert origin.count() == 1


def test_headers_method_and_data(origin, start_weir, tmp_path):
    weir = start_weir(f"interval = 0\ntoken = open-sesame\n[api a]\nurl = {origin.url('/v1')}")
    (tmp_path / "data").write_bytes(b"b=\0\n")
    weir.run("get", "-H", "X-A: 1", "-d", "a=1", "-d", f"@{tmp_path}/data", "a/x?y=%2f")
    with (tmp_path / "data").open() as data:
        weir.run("get", "-X", "PUT", "-H", "Content-Type: a/b", "-d", "@-", "a/y", stdin=data)
    assert weir.run("get", "-X", "HEAD", origin.url("/z")).stdout == ""
    post, put, _ = origin.arrivals
    assert (post.method, post.target, post.body) == ("POST", "/v1/x?y=%2f", b"a=1&b=\0\n")
    assert post.headers["X-A"] == "1" and b"open-sesame" not in post.head
    assert (put.method, put.headers.get_all("Content-Type"), put.body) == (
        "PUT", ["a/b"], b"b=\0\n")


def test_exit_statuses(origin, start_weir):
    weir = start_weir("interval = 1h")
    origin.on("/gone", Reply("no such page", 404))
    result = weir.run("get", origin.url("/gone"), status=1)
    assert result.stdout == "no such page" and "404" in result.stderr

    result = weir.run("get", "--wait", "1s", origin.url("/a"), status=4)
    assert result.stdout == "" and "interval" in result.stderr

    with socket.socket() as closed:
        closed.bind(("127.0.0.2", 0))
        assert weir.run("get", "http://%s:%d/" % closed.getsockname(), status=3).stdout == ""


@pytest.mark.parametrize("arguments, complaint", [
    ([], "name one URL"),
    (["ftp://127.0.0.1/"], "http"),
    (["-H", "no colon", "http://127.0.0.1/"], "Name: value"),
    (["-H", "A: b\r\nC: d", "http://127.0.0.1/"], "one line"),
    (["-d", "@missing", "http://127.0.0.1/"], "missing"),
    (["--wait", "5", "http://127.0.0.1/"], "--wait"),
])
def test_mistakes(make_weir, arguments, complaint):
    assert complaint in make_weir().run("get", *arguments, status=2).stderr


def test_cut_answer_is_no_success(origin, start_weir):
    origin.on("/a", Reply(raw=b"HTTP/1.1 200 OK\r\nContent-Length: 900000\r\n\r\n" + b"x" * 800000))
    start_weir().run("get", origin.url("/a"), status=3)


def test_counts_down_at_the_gate(origin, start_weir):
    weir = start_weir("interval = 1h")
    weir.get(origin.url("/first"))
    with on_terminal(weir, origin.url("/second")) as (command, expect):
        expect("waiting for the gate: ")
        weir.reload("interval = 0")
        assert command.communicate()[0] == "answer 2 to /second"


def test_follows_a_poll_across_a_restart(origin, start_weir):
    weir, restarted = start_weir(POLLING), threading.Event()
    origin.on("/submit", Reply("", 202, {"Location": "/job"}))
    origin.on("/job", Reply("ready", after=restarted))
    with on_terminal(weir, "-H", "X-Key: abcdef", "-d", "x", origin.url("/submit")) as (
            command, expect):
        expect("try 2 of 10: waiting for the answer")
        weir.restart(crash=True)
        restarted.set()
        assert (command.communicate()[0], command.returncode) == ("ready", 0)
    assert origin.count("/submit") == 1

    weir.run("get", "-H", "X-Key: abcdef", "-d", "x", origin.url("/submit"))
    assert origin.count("/submit") == 2


def test_poll_outcomes(origin, start_weir):
    weir = start_weir(POLLING + 'poll-until = body contains "done"\npoll-limit = 2')
    origin.on("/odd", Reply("", 202), Reply("something else"))
    origin.on("/endless", Reply("", 202))
    origin.on("/slow", lambda arrival: arrival.pause())
    assert weir.run("get", origin.url("/odd"), status=1).stdout == "something else"
    assert "poll-limit" in weir.run("get", origin.url("/endless"), status=3).stderr
    assert weir.run("get", "--wait", "0", origin.url("/slow"), status=4).stdout == ""
    assert [poll["state"] for poll in weir.status()["polls"]] == ["loading"]


def interrupt(command):
    command.send_signal(signal.SIGINT)
    assert command.wait() == -signal.SIGINT


def default_sigint():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_cancels_the_poll(origin, start_weir):
    weir = start_weir("interval = 0\npoll-while = status 202\npoll-every = 1h")
    origin.on("/job", Reply("", 202))
    command = weir.spawn("get", origin.url("/job"), preexec_fn=default_sigint)
    origin.wait_for(1)
    interrupt(command)
    assert weir.status()["polls"] == []


def test_ctrl_c_leaves_the_queue(origin, start_weir):
    weir = start_weir("interval = 1h")
    weir.get(origin.url("/first"))
    command = weir.spawn("get", origin.url("/second"), stdout=subprocess.DEVNULL,
                         preexec_fn=default_sigint)
    wait_until(lambda: weir.status()["waiting"] == 1)
    interrupt(command)
    wait_until(lambda: weir.status()["waiting"] == 0)
