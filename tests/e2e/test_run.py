"""`weir run` and `weir env`: other programs go through weir with no set-up of their own."""

import fcntl
import os
import pty
import signal
import socket
import ssl
import subprocess
import sys
import termios
import threading
from pathlib import Path

import pytest

from harness import Reply, in_parallel, wait_until

URLLIB = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode(), end='')"
REQUESTS = "import sys, requests; print(requests.get(sys.argv[1]).text, end='')"
WAIT_FOR_INPUT = ("sh", "-c", "echo $http_proxy; read line")


def variables(weir, **inherited):
    result = weir.run("run", "env", "-0", env=inherited)
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0") if entry), result.stderr


def is_unowned(weir):
    folder = os.open(weir.state, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    except BlockingIOError:
        return False
    finally:
        os.close(folder)


def proxy_log(weir):
    return (weir.state / "weir.log").read_text()


def test_common_clients_share_one_https_fetch(make_weir, make_origin, authority, tmp_path):
    # Go never sends "localhost" or a loopback address to a proxy.
    origin = make_origin(tls=authority.server_context(["api.localhost"]))
    url = f"https://api.localhost:{origin.port}/data"
    weir = make_weir(f"upstream-ca = {authority.pem}")
    subprocess.run(["go", "build", "-o", tmp_path / "fetch", "fetch.go"], check=True,
                   cwd=Path(__file__).parent / "clients",
                   env=os.environ | {"GOCACHE": str(tmp_path / "go"), "GOPROXY": "off"})

    for client in (["curl", "-sS"], ["wget", "-qO-"], [sys.executable, "-c", URLLIB],
                   [sys.executable, "-c", REQUESTS], [tmp_path / "fetch"]):
        assert weir.run("run", "--", *client, url).stdout == "answer 1 to /data", client

    assert origin.count() == 1
    assert origin.connections == 1


def test_twenty_overlapping_runs_keep_the_gate(make_weir, tls_origin, authority):
    weir = make_weir(f"upstream-ca = {authority.pem}\ninterval = 50ms\nwait = forever")

    def fetch(number):
        return weir.run("run", "curl", "-sSf", tls_origin.url(f"/{number}")).stdout

    for number, body in enumerate(in_parallel(fetch, range(20))):
        assert body.endswith(f" to /{number}")
    assert tls_origin.count() == 20
    assert min(tls_origin.gaps()) >= 0.05
    wait_until(lambda: is_unowned(weir))


def test_the_proxy_outlives_its_starter_and_ends_with_its_last_user(make_weir, origin):
    weir = make_weir()
    first = weir.spawn("run", *WAIT_FOR_INPUT, stdin=subprocess.PIPE)
    address = first.stdout.readline()
    second = weir.spawn("run", "sh", "-c", 'echo $http_proxy; read url; curl -sS "$url"',
                        stdin=subprocess.PIPE)
    assert second.stdout.readline() == address

    assert first.communicate("\n") == ("", "")  # so the proxy holds none of its pipes
    assert second.communicate(origin.url("/late\n")) == ("answer 1 to /late", "")

    wait_until(lambda: is_unowned(weir))
    assert proxy_log(weir).count("listening on") == 1
    assert not (weir.state / "control.sock").exists()


def test_a_fetch_in_flight_is_kept_after_its_command_is_killed(make_weir, origin):
    release = threading.Event()
    origin.on("/slow", Reply("paid for", after=release))
    weir = make_weir()
    command = weir.spawn("run", "curl", "-sS", origin.url("/slow"))
    origin.wait_for(1)

    command.kill()
    assert command.communicate() == ("", "")  # curl died with it
    wait_until(lambda: "stopping" in proxy_log(weir))
    release.set()

    assert weir.run("run", "curl", "-sS", origin.url("/slow")).stdout == "paid for"
    assert origin.count() == 1


def test_a_served_proxy_is_shared_and_left_running(start_weir, origin):
    weir = start_weir()
    weir.run("run", "curl", "-sS", origin.url("/a"))
    assert weir.get(origin.url("/a")).hit


def test_a_differing_config_is_an_error(start_weir):
    weir = start_weir("interval = 1h")
    result = weir.run("run", "-o", "interval=0", "echo", "ran", status=125)
    assert result.stdout == ""
    assert "other settings" in result.stderr and str(weir.config_file) in result.stderr


def test_a_proxy_that_cannot_start_says_why(make_weir):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        weir = make_weir(listen=f"127.0.0.1:{taken.getsockname()[1]}")
        result = weir.run("run", "echo", "ran", status=125)
    assert result.stdout == ""
    assert weir.listen in result.stderr and "in use" in result.stderr


def test_status_and_arguments_pass_through(start_weir):
    weir = start_weir()
    weir.run("run", "sh", "-c", "exit 42", status=42)
    weir.run("run", "sh", "-c", "kill -USR2 $$", status=-signal.SIGUSR2)
    weir.run("run", weir.folder, status=126)
    assert "no-such-program" in weir.run("run", "no-such-program", status=127).stderr
    for separator in ([], ["--"]):
        words = ["--help", "-c", "--", "é", ""]
        printed = weir.run("run", *separator, "printf", "[%s]", *words).stdout
        assert printed == "[--help][-c][--][é][]"


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP"])
def test_signals_pass_through(make_weir, name):
    script = f"trap 'exit 7' {name}; echo ready; while sleep 0.02; do :; done"
    number = signal.Signals[f"SIG{name}"]
    command = make_weir().spawn("run", "sh", "-c", script,
                                preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    command.stdout.readline()
    command.send_signal(number)
    assert command.wait() == 7


def test_an_interrupt_at_a_terminal_leaves_the_proxy_to_the_command(make_weir, origin):
    keyboard, terminal = pty.openpty()

    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY)

    script = f"trap 'exec curl -sS {origin.url('/bye')}' INT; echo; while :; do sleep 0.02; done"
    command = make_weir().spawn("run", "sh", "-c", script, stdin=terminal,
                                start_new_session=True, preexec_fn=take_terminal)
    command.stdout.readline()
    os.write(keyboard, b"\x03")
    assert command.communicate() == ("answer 1 to /bye", "")
    assert command.returncode == 0
    os.close(keyboard)
    os.close(terminal)


def test_the_bundle_adds_to_what_was_trusted_before(start_weir, authority):
    def roots(path):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(path)
        return set(context.get_ca_certs(binary_form=True))

    weir = start_weir()
    plain, _ = variables(weir)
    extended, _ = variables(weir, REQUESTS_CA_BUNDLE=str(authority.pem))
    nested, _ = variables(weir, **plain)

    ours = roots(weir.state / "ca.pem")
    assert ours < roots(plain["SSL_CERT_FILE"])
    assert len(roots(plain["SSL_CERT_FILE"])) > 50
    assert roots(extended["SSL_CERT_FILE"]) == roots(plain["SSL_CERT_FILE"]) | roots(authority.pem)
    assert nested == plain


@pytest.mark.parametrize("entry", ["*", "127.0.0.1", "127.0.0.0/8"])
def test_no_proxy_cannot_lead_round_an_api(start_weir, origin, entry):
    weir = start_weir(f"[api local]\nurl = {origin.base}")
    inherited = {"no_proxy": f"intranet.test,{entry}", "NO_PROXY": entry}

    seen, warning = variables(weir, **inherited)
    weir.run("run", "curl", "-sS", origin.url("/a"), env=inherited)

    assert (seen["no_proxy"], seen["NO_PROXY"]) == ("intranet.test", "")
    assert warning.count(f'"{entry}"') == 1
    assert "weir" in origin.arrivals[0].headers["Via"]


def test_no_proxy_cannot_lead_round_a_rule(make_weir):
    weir = make_weir("[rule a]\nmatch = A.test/*\n[rule b]\nmatch = *.b.test/*")
    seen, _ = variables(weir, no_proxy="a.test,www.b.test,c.test")
    assert seen["no_proxy"] == "c.test"


def test_the_token_is_passed_to_the_command(make_weir, tls_origin, authority):
    weir = make_weir(f"upstream-ca = {authority.pem}\ntoken = t0ken.~_-0123456789")
    for client in (["curl", "-sS"], ["wget", "-qO-"], [sys.executable, "-c", URLLIB]):
        assert weir.run("run", *client, tls_origin.url("/a")).stdout == "answer 1 to /a"


def test_env_is_for_a_shell_whatever_the_folder_is_called(make_weir, tls_origin, authority):
    weir = make_weir(f"upstream-ca = {authority.pem}")
    weir.state = weir.folder / ("it's $(long) é " * 9 + "state")
    weir.start()
    script = weir.run("env").stdout + 'curl -sS "$0"; wget -qO- "$0"'

    shell = subprocess.run(["sh", "-c", script, tls_origin.url("/a")], env=weir.env,
                           capture_output=True, text=True)

    assert (shell.stdout, shell.stderr) == ("answer 1 to /a" * 2, "")
    assert tls_origin.count() == 1


def test_env_can_come_before_the_proxy(make_weir):
    weir = make_weir(listen="[::1]:9347")
    result = weir.run("env")
    assert "export https_proxy='http://[::1]:9347'\n" in result.stdout
    assert "no proxy is running" in result.stderr

    weir.listen = "127.0.0.1:0"
    assert "port is not known" in weir.run("env", status=1).stderr
    assert weir.start().get("/_weir/ca.pem").text in (weir.state / "trust.pem").read_text()
