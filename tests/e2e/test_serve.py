"""A proxy's life: its state folder, starting, reloading, logging and stopping."""

import os
import re
import resource
import signal
import socket
import stat
import threading

import pytest

from harness import Reply, wait_until


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_state_is_private_whatever_the_umask(make_weir, origin):
    weir = make_weir(wrapper=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    weir.state.mkdir()
    weir.state.chmod(0o755)
    weir.start().run("run", "curl", "-sS", origin.url("/a"))
    assert mode_of(weir.state) == 0o700
    assert [path.name for path in weir.state.iterdir() if mode_of(path) & 0o077] == []


def test_a_shared_folder_is_refused_and_left_as_it_is(make_weir):
    weir = make_weir()
    weir.state.mkdir()
    weir.state.chmod(0o755)
    (weir.state / "thesis.tex").touch()
    assert "a folder of its own" in weir.run("serve", status=1).stderr
    assert (mode_of(weir.state), os.listdir(weir.state)) == (0o755, ["thesis.tex"])


def test_one_process_owns_the_state_until_it_dies(start_weir):
    weir = start_weir()
    assert "another weir" in weir.run("serve", status=1).stderr
    weir.run("status")
    weir.restart(crash=True).run("status")


def test_every_listener_is_announced_and_serves(start_weir):
    weir = start_weir("listen = 127.0.0.1:0\nlisten = 127.0.0.2:0", listen=None)
    weir.port = int(weir.wait_for_log(r"listening on 127\.0\.0\.2:(\d+)\n")[1])
    weir.host = "127.0.0.2"
    assert weir.status()["listen"] == re.findall(r"listening on (\S+)", weir.log)


def test_the_service_manager_hears_of_readiness_and_stopping(make_weir, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{tmp_path.name}-{os.getpid()}")
        manager.settimeout(60)
        weir = make_weir(env={"NOTIFY_SOCKET": f"@{tmp_path.name}-{os.getpid()}"}).start()
        assert manager.recv(100) == b"READY=1"
        weir.stop()
        assert manager.recv(100) == b"STOPPING=1"


def test_the_descriptor_limit_is_raised(start_weir):
    weir = start_weir(wrapper=["sh", "-c", 'ulimit -Sn 128; exec "$@"', "sh"])
    soft, hard = resource.prlimit(weir.process.pid, resource.RLIMIT_NOFILE)
    assert soft == hard


def test_it_starts_and_serves_hits_when_nothing_can_be_written(start_weir, origin):
    weir = start_weir()
    weir.get(origin.url("/a"))
    weir.stop()
    (weir.state / "ca.key").unlink()

    weir.process = weir.spawn(
        "serve", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    line = next(line for line in weir.process.stderr if "listening on" in line)
    weir.port = int(line.rpartition(":")[2])
    weir.process.stderr.close()  # nor can the log be

    assert weir.get(origin.url("/a")).hit
    assert weir.get(origin.url("/b")).status in (429, 503)
    assert weir.get("/_weir/ca.pem").status == 503
    weir.run("status")
    weir.stop()
    assert origin.count() == 1


def test_a_bad_file_changes_nothing(start_weir, origin):
    weir = start_weir("interval = 1h")
    weir.get(origin.url("/a"))
    weir.configure("interval = 0\nwiat = 5s")

    refusal = weir.run("reload", status=1).stderr
    weir.process.send_signal(signal.SIGHUP)
    wait_until(lambda: weir.log.count("not reloaded") == 2)

    assert re.search(r'weir\.conf:2.*"wait"', refusal) and "nothing was changed" in refusal
    assert weir.get(origin.url("/b")).status == 429


def test_a_change_that_needs_a_restart_is_refused_whole(start_weir, origin):
    weir = start_weir("listen = 127.0.0.1:0\ninterval = 1h", listen=None)
    weir.get(origin.url("/a"))
    weir.configure("listen = 127.0.0.2:0\ninterval = 0")
    assert re.search("listen.*restart|restart.*listen", weir.run("reload", status=1).stderr)
    assert weir.get(origin.url("/b")).status == 429


def test_sighup_keeps_usage_and_the_queue(start_weir, origin):
    weir = start_weir("interval = 1h\nquota = 3 per day\nwait = forever")
    weir.get(origin.url("/1"))
    with weir.send(origin.url("/2")) as second, weir.send(origin.url("/3")) as third:
        wait_until(lambda: weir.waiting() == 2)
        weir.configure(f"[api renamed]\nurl = {origin.base}\ninterval = 200ms\nquota = 3 per day")
        weir.process.send_signal(signal.SIGHUP)
        assert (second.response().status, third.response().status) == (200, 200)
    assert min(origin.gaps()) >= 0.2
    assert weir.get(origin.url("/4")).status == 429


def test_reload_keeps_copies_and_judges_them_anew(start_weir, origin):
    weir = start_weir("interval = 0\nfresh = 1h")
    weir.get(origin.url("/a"))
    weir.reload("interval = 0\nfresh = 1d")
    assert int(weir.get(origin.url("/a")).cache["ttl"]) > 80000
    weir.reload("interval = 0\nfresh = never")
    assert not weir.get(origin.url("/a")).hit


def test_sigterm_finishes_what_is_in_flight_and_sends_no_more(start_weir, origin):
    release = threading.Event()
    origin.on("/slow", Reply("paid for", after=release))
    weir = start_weir("interval = 1ms\nfresh = 1h\nwait = forever")

    with weir.send(origin.url("/slow")) as flying:
        origin.wait_for(1)
        with weir.send(origin.url("/queued")) as waiting:
            wait_until(lambda: weir.waiting() == 1)
            weir.process.terminate()
            assert waiting.response().status == 503
        release.set()
        assert flying.response().text == "paid for"
    weir.wait_for_exit()

    assert weir.start().get(origin.url("/slow")).hit
    assert origin.count() == 1


def test_a_second_interrupt_does_not_wait(start_weir, origin):
    origin.on("/slow", Reply(after=threading.Event()))
    weir = start_weir()
    with weir.send(origin.url("/slow")):
        origin.wait_for(1)
        weir.process.send_signal(signal.SIGINT)
        weir.wait_for_log("stopping")
        weir.process.send_signal(signal.SIGINT)
        weir.wait_for_exit(130)
    assert weir.start().get(origin.url("/next")).status == 429


@pytest.mark.parametrize("log_hits", ["no", "yes"])
def test_one_line_for_each_send_refusal_and_fault(start_weir, origin, log_hits):
    origin.on("/cut", Reply(raw="HTTP/1.1 200 OK\r\nContent-Length: 9"))
    origin.on("/refused", Reply(status=429, headers={"Retry-After": "600"}))
    weir = start_weir(f"interval = 0\nfresh = 1h\nlog-hits = {log_hits}")
    for target in ("/kept", "/kept", "/cut", "/refused", "/shut"):
        weir.get(origin.url(target))
    weir.stop()

    def lines(target):
        return [line for line in weir.log.splitlines() if origin.url(target) in line]

    assert len(lines("/kept")) == (2 if log_hits == "yes" else 1)
    assert re.match(r"\d{4}-\S+Z sent GET \S+ \(.*miss\): 200 .*stored", lines("/kept")[0])
    for target, reason in [("/cut", "failed .*head"), ("/refused", "429"), ("/shut", "held")]:
        line, = lines(target)
        assert re.search(reason, line)
