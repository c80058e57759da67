"""weir check and weir is-stale, and how the config file is found."""

import os

import pytest

STOCKS = """
    [api stocks]
    url      = https://api.example.com
    interval = 1s
    quota    = 1000 per day at 00:00 UTC
    zone     = America/New_York
    header   = X-Api-Key: ${KEY}

    [rule quotes]
    api   = stocks
    match = /v1/quote?symbol=*
    fresh = mon-fri|09:30-16:00,21:00|60
"""
PATTERN = "1-5|0400-0500,1430-1945,2100|3"


def test_check_charts_and_forecasts(make_weir):
    result = make_weir(STOCKS, env={"KEY": "hunter2"}).run("check")

    assert "  Fri ...................#############..........|.....\n" in result.stdout
    assert "  Sat " + "." * 48 + "\n" in result.stdout
    assert "One URL costs at most 392 calls a day." in result.stdout
    assert "1000 per day at 00:00 UTC has room for 2 such URLs" in result.stdout
    assert "hunter2" not in result.stdout
    assert result.stderr == ""


def test_check_warns_and_passes(make_weir):
    result = make_weir("quota = 500 per day").run("check", "--quiet")

    assert result.stdout == ""
    assert "weir.conf:1:9: the quota of 500 per 1d is out of reach" in result.stderr


@pytest.mark.parametrize("command", ["check", "serve"])
def test_every_mistake_is_reported(make_weir, command):
    weir = make_weir("intreval = 1s\nwait = 30\n[api a]\npreset = nominatum")
    lines = weir.run(command, "-o", "stale=x", status=2).stderr.splitlines()

    assert len(lines) == 4
    assert lines[0].endswith(':1:1: unknown setting "intreval"; did you mean "interval"?')
    assert ':2:8: wait: "30" needs a unit' in lines[1]
    assert lines[2].endswith(':4:10: unknown preset; did you mean "nominatim"?')
    assert lines[3].startswith('weir: command line: stale: "x" is not a duration')


def test_file_as_people_save_it(make_weir):
    weir = make_weir(STOCKS, env={"KEY": "k"})
    clean = weir.run("check").stdout
    weir.config_file.write_bytes(
        "\ufeff# Börse\r\n[API Stocks]\r\nURL\t= https://api.example.com/\r\n"
        "Interval = 1 sec  # trailing\r\nquota = '1,000 per day at 0:00 UTC'\r\n"
        'zone = "America/New_York"\r\nheader = X-Api-Key: ${KEY}\r\n[Rule Quotes]\r\n'
        "api = stocks\r\nmatch = /v1/quote?symbol=*\r\n"
        "fresh = Mon-Fri | 9:30 - 16:00, 21:00 | 1 min".encode())

    assert weir.run("check").stdout == clean


def test_default_file_and_its_relative_paths(make_weir):
    weir = make_weir()
    folder = weir.folder / "xdg-config/weir"
    (folder / "presets").mkdir(parents=True)
    (folder / "racinés.pem").touch()
    (folder / "presets/mine.conf").write_text("[api mine]\nurl = https://mine.test\n")
    (folder / "weir.conf").write_text("upstream-ca = racinés.pem\n[api m]\npreset = mine\n")

    shown = weir.run("check").stdout
    assert f"= {folder}/racinés.pem\n" in shown
    assert "= https://mine.test/\n" in shown


def test_unreadable_default_file_is_not_taken_for_none(make_weir):
    weir = make_weir()
    (weir.folder / "xdg-config/weir").mkdir(parents=True)
    os.symlink("moved", weir.folder / "xdg-config/weir/weir.conf")

    assert "cannot read" in weir.run("check", status=2).stderr


def test_endless_file_is_refused(make_weir):
    assert "larger than" in make_weir().run("check", "-c", "/dev/zero", status=2).stderr


@pytest.mark.parametrize("cached, now, status, said", [
    ("2023-05-05T20:00:00Z", "2023-05-06T10:00Z", 0, "stale since 2023-05-05T21:00:00Z (13h ago)"),
    ("2023-05-06", "@1683518399", 1, "fresh until 2023-05-08T04:00:00Z (in 1s)"),
    ("2023-05-06 06:00+02:00", "@1683518400", 0, "stale since 2023-05-08T04:00:00Z (0s ago)"),
])
def test_is_stale(make_weir, cached, now, status, said):
    result = make_weir().run("is-stale", PATTERN, cached, "--now", now, status=status)

    assert result.stdout == said + "\n"


def test_is_stale_reads_local_times_in_the_zone(make_weir):
    result = make_weir().run("is-stale", PATTERN, "2023-05-05 20:30", "--zone", "Asia/Kolkata")

    assert result.stdout.startswith("stale since 2023-05-05T21:00:00+05:30")


@pytest.mark.parametrize("arguments, said", [
    (["1-5|2500", "@0"], "weir:   1-5|2500\nweir:       ^\n"),
    ([PATTERN, "@0", "--zone", "Europe/Berlni"], 'did you mean "Europe/Berlin"?'),
    ([PATTERN, "2027-10-31 02:30", "--zone", "Europe/Berlin"], "a clock change repeats"),
    ([PATTERN, "2027-03-28 02:30", "--zone", "Europe/Berlin"], "a clock change skips"),
    ([PATTERN, "05/06/2023"], "is not a time"),
    ([PATTERN, "@1683518400000"], "is not a time"),
    ([PATTERN], "expected a pattern"),
])
def test_is_stale_mistakes(make_weir, arguments, said):
    assert said in make_weir().run("is-stale", *arguments, status=2).stderr
