"""The command line, and the commands that change things, with a proxy running and without."""

import json
import os
import re
import resource
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, Reply, wait_until


def weir_says(*words, status=0, **options):
    result = subprocess.run([BINARY, *words], text=True,
                            **dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE) | options)
    assert result.returncode == status, result.stderr
    return (result.stdout or "") + result.stderr


def command_names():
    names = re.findall(r"^  (\S+)  ", weir_says("--help"), re.MULTILINE)
    assert {"serve", "run", "status"} < set(names)
    return names


@pytest.fixture(params=["running", "stopped"])
def command(request):
    """command(weir, ...) runs one, in the second form between a stop and a start."""
    def run(weir, *words, **options):
        if request.param == "stopped":
            weir.stop()
        result = weir.run(*words, **options)
        if request.param == "stopped":
            weir.start()
        return result.stdout + result.stderr
    return run


def test_every_command_has_help():
    for name in command_names():
        assert f"weir {name} " in weir_says(name, "--help")
    assert weir_says("help", "log") == weir_says("log", "-h")
    assert re.fullmatch(r"weir \d+\.\d+\.\d+\n", weir_says("--version"))


@pytest.mark.parametrize("words, complaint", [
    ([], "Usage"),
    (["stauts"], 'did you mean "status"'),
    (["-c", "weir.conf", "serve"], "a command must come before"),
    (["serve", "weir.conf"], "after -c"),
    (["status", "--jsno"], "weir status --help"),
    (["purge"], "--all"),
    (["release", "a", "--all"], "--all"),
    (["hold", "a", "10"], "unit"),
    (["log", "-n", "0"], "1 or more"),
], ids=str)
def test_mistakes_name_their_remedy(make_weir, words, complaint):
    assert complaint in weir_says(*words, status=2, env=make_weir().env)


def test_output_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        assert "cannot write" in weir_says("--help", status=1, stdout=full)


def test_hold_and_release(start_weir, origin, command):
    weir = start_weir(f"[api shop]\nurl = {origin.base}\ninterval = 1ms\nfresh = 1h")
    weir.get("/shop/kept")

    assert command(weir, "hold", "shop", "2", "hours") == "holding shop for 2h\n"
    assert 7000 < int(weir.get("/shop/a").headers["Retry-After"]) <= 7210
    assert command(weir, "hold", origin.url("/")) == "holding shop until `weir release`\n"
    assert weir.restart(crash=True).get("/shop/a").status in (429, 503)
    assert weir.get("/shop/kept").hit
    assert origin.count() == 1

    assert command(weir, "release", "shop") == "released shop\n"
    assert weir.get("/shop/a").status == 200


def test_a_hold_that_cannot_be_recorded_is_a_failure(make_weir):
    result = make_weir().run(
        "hold", "api.localhost", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    assert "not on record" in result.stderr


def test_a_proxy_that_stops_as_a_command_arrives_is_no_failure(make_weir):
    weir = make_weir()
    weir.state.mkdir()
    folder = os.open(weir.state, os.O_RDONLY)
    for words in (["purge", "--all"], ["run", "true"]):
        with socket.create_server(f"/proc/self/fd/{folder}/control.sock",
                                  family=socket.AF_UNIX) as stopping:
            command = weir.spawn(*words)
            connection, _ = stopping.accept()
            (weir.state / "control.sock").unlink()
        connection.close()
        assert (command.communicate()[1], command.returncode) == ("", 0)
    os.close(folder)


def test_a_misspelt_api_is_not_held_as_a_host(start_weir, origin):
    weir = start_weir(f"[api stocks]\nurl = {origin.base}")
    assert "no API is named" in weir.run("hold", "stokcs", status=1).stderr


def test_neither_release_nor_purge_opens_a_cooling_gate(start_weir, origin, command):
    weir = start_weir()
    weir.get(origin.url("/a"))
    command(weir, "release", "--all")
    command(weir, "purge", "--all")
    assert weir.get(origin.url("/a")).status == 429


def test_purge(start_weir, make_origin, command):
    shop, other = make_origin(), make_origin("127.0.0.2")
    weir = start_weir(f"interval = 0\nfresh = 1h\n[api shop]\nurl = {shop.base}")
    urls = [shop.url("/a?key=s3cret-s3cret"), shop.url("/b/1"), shop.url("/b/2"), other.url("/c")]

    def misses():
        return [number for number, url in enumerate(urls) if not weir.get(url).hit]

    assert misses() == [0, 1, 2, 3]
    assert (command(weir, "purge", urls[0]), misses()) == ("purged 1 copy\n", [0])
    assert (command(weir, "purge", "/b/*"), misses()) == ("purged 2 copies\n", [1, 2])
    assert (command(weir, "purge", "shop"), misses()) == ("purged 3 copies\n", [0, 1, 2])
    assert "no API has that name" in command(weir, "purge", "shpo", status=1)
    assert misses() == []


def test_log_shows_the_ledger(start_weir, make_origin, command):
    shop, other = make_origin(), make_origin("127.0.0.2")
    shop.on("/missing", Reply(status=404))
    weir = start_weir(f"interval = 1ms\n[api shop]\nurl = {shop.base}")
    for url in (shop.url("/a"), other.url("/b"), shop.url("/missing")):
        weir.get(url)
    weir.run("hold", "shop", "1h")

    rows = [line.split()[2:] for line in command(weir, "log").splitlines()[1:]]
    assert [(row[0], row[-1]) for row in rows[:3]] == [
        ("200", shop.url("/a")), ("200", other.url("/b")), ("404", shop.url("/missing"))]
    assert rows[3][:2] == ["hold", "1h"]
    lines = json.loads(command(weir, "log", "--json", "-n", "3", "shop"))
    assert [(line["kind"], line["status"]) for line in lines] == [
        ("send", 200), ("send", 404), ("hold", 0)]


def test_cancel_stops_a_poll(start_weir, origin):
    origin.on("/job", Reply(status=202))
    weir = start_weir("interval = 0\npoll-while = status 202\npoll-every = 1h")
    accepted = weir.get(origin.url("/job"), {"Weir-Wait": "0"})
    wait_until(lambda: [poll["state"] for poll in weir.status()["polls"]] == ["retrying"])
    number = re.search(r"^(\d+) +retrying +1 of 10 ", weir.run("status").stdout, re.MULTILINE)[1]

    assert weir.run("cancel", number).stdout == "cancelled 1 poll\n"

    assert weir.get(accepted.headers["Location"]).json()["state"] == "cancelled"
    assert "no such poll" in weir.run("cancel", number, status=1).stderr


def test_commands_need_neither_the_service_s_keys_nor_a_sound_file(start_weir, origin):
    weir = start_weir(f"[api shop]\nurl = {origin.base}\nheader = X-Key: ${{KEY}}",
                      env={"KEY": "only-the-service-has-it"})
    del weir.env["KEY"]
    for words in (["status"], ["log"], ["reload"]):
        weir.run(*words)
    weir.configure("[api half-writ")
    weir.run("hold", "shop")


@pytest.mark.parametrize("name", ["reload", "cancel"])
def test_commands_that_need_a_proxy_say_so(make_weir, name):
    words = ["--all"] if name == "cancel" else []
    assert "no proxy is running" in make_weir().run(name, *words, status=1).stderr


def test_the_control_socket_survives_bad_calls(start_weir):
    weir = start_weir()
    call = {"version": 1, "command": "status", "arguments": {}}

    def ask(line):
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(f"/proc/{weir.process.pid}/cwd/state/control.sock")
            try:
                control.sendall(line.encode() + b"\n")
                return control.makefile().readline()
            except ConnectionError:
                return ""

    for line in ("nonsense", "[]", json.dumps(call | {"version": 2}),
                 json.dumps(call | {"command": "new"}), json.dumps(call | {"arguments": 1})):
        assert "restart it" in json.loads(ask(line))["error"]
    assert "error" in json.loads(ask(json.dumps(call | {"command": "hold"})))
    assert "result" in json.loads(ask(json.dumps(call).ljust(256 * 1024 - 1)))
    assert ask(json.dumps(call).ljust(256 * 1024)) == ""


def test_the_manual_has_every_command_option_and_metric(start_weir):
    manual = (Path(__file__).parents[2] / "man/weir.1").read_text()
    for name in command_names():
        assert re.search(rf"^\.It Cm {name}\b", manual, re.MULTILINE), name
        for option in re.findall(r" -(-[a-z-]+)", weir_says(name, "--help")):
            assert re.search(rf"Fl {option}\b", manual), f"{name} -{option}"

    metrics = re.findall(r"# TYPE (\S+)", start_weir().get("/_weir/metrics").text)
    assert re.findall(r"^\.It Li (weir_\w+)", manual, re.MULTILINE) == metrics
