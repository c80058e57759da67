"""Seeing what weir does: `weir status`, the metrics and the status page."""

import html.parser
import json
import os
import re
import shutil
import subprocess

import pytest

from harness import LONG, PATIENCE, Reply, in_parallel

MARKUP = "/x?a=</script><img/src=x/onerror=document.write('owned')>&b=\"><b>bold</b>"


def require(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


class Page(html.parser.HTMLParser):
    """The page as Chromium has drawn it: the text of each part with an id, and its tags."""

    def __init__(self, url, profile):
        require("chromium")
        super().__init__()
        self.parts, self.tags, self._part = {}, set(), None
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--disable-background-networking", "--disable-component-update", "--disable-sync",
                 "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "--enable-logging=stderr", "--virtual-time-budget=1000",
                 f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        result = subprocess.run(["chromium", *flags, "--dump-dom", url], check=True, text=True,
                                capture_output=True, timeout=PATIENCE)
        # Where errors of the script go, and any load that the page's policy forbids.
        assert ":CONSOLE" not in result.stderr
        self.feed(result.stdout)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._part = None if tag in ("main", "footer") else dict(attrs).get("id", self._part)

    def handle_data(self, data):
        self.parts[self._part] = f"{self.parts.get(self._part, '')} {data.strip()}".strip()


def metrics_of(weir):
    require("promtool")
    text = weir.get("/_weir/metrics").text
    check = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                           capture_output=True)
    assert check.returncode == 0, check.stderr
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(samples)) == len(samples)
    return {name: float(value) for name, value in samples}


@pytest.fixture
def busy(start_weir, make_origin):
    """A weir with a quota in use, a held API, a cooling host and a poll: 3 hits and 4 sends."""
    shop, jobs, other = make_origin(), make_origin("127.0.0.2"), make_origin("127.0.0.3")
    jobs.on("/job", Reply(status=202))
    weir = start_weir(f"""
        [api shop]
        url = {shop.base}
        interval = 0
        quota = 250 per day at 00:00 UTC
        [api jobs]
        url = {jobs.base}
        poll-while = status 202
        poll-every = 1h
        [rule nightly]
        api = shop
        match = /nightly
        zone = America/New_York
        fresh = Mon-Fri | 2200-0200 | 60
        [rule rest]
        api = shop
        match = /*
        fresh = 1h
    """)
    for target in ("/a", "/a", "/a", "/a", MARKUP):
        assert weir.get(shop.url(target)).status == 200
    weir.get(other.url("/b"))
    weir.poll = weir.get("/jobs/job", {"Weir-Wait": "0"}).headers["Location"]
    weir.wait_for_log("sent GET .*/job")
    weir.run("hold", "jobs")
    return weir


def test_the_table_and_the_json_agree(busy):
    table = busy.run("status").stdout
    status = json.loads(busy.run("status", "--json").stdout)

    assert "3 saved, 4 sent" in table
    for row in (r"shop +open +now +none +0 +0", r"jobs +\w+ +when released +5m .*",
                r"127\.0\.0\.3 +interval +in [45]m\S* +5m .*",
                r"shop +250 per day at 00:00 UTC +2 +248 +\S+", r"jobs +weir hold +until released",
                r"1 +retrying +1 of 10 .* GET http://\S+/job"):
        assert re.search(f"^{row}$", table, re.MULTILINE), row
    assert (status["calls_saved"], status["counters"]["sends"]) == (3, 4)
    assert status.keys() == busy.status().keys()
    assert busy.poll.rpartition("/")[2] not in table + json.dumps(status)


def test_with_no_proxy_the_gates_come_from_the_ledger(busy):
    busy.stop()
    table = busy.run("status", status=3).stdout
    assert table.startswith("No proxy is running.")
    assert re.search(r"^shop +250 per day at 00:00 UTC +2 +248 ", table, re.MULTILINE)
    assert "until released" in table


def test_gates_that_damage_has_shut_are_shown(start_weir, origin):
    weir = start_weir()
    weir.get(origin.url("/a"))
    weir.stop()
    (weir.state / "ledger.db").unlink()
    assert re.search(r"^\* +damaged ledger ", weir.start().run("status").stdout, re.MULTILINE)
    weir.run("release", "--all")
    assert weir.status()["gates"] == []


def test_metrics(busy):
    metrics = metrics_of(busy)
    quota = '{gate="shop",kind="api",rule="",quota="250 per day at 00:00 UTC"}'
    assert (metrics["weir_hits_total"], metrics["weir_sends_total"]) == (3, 4)
    assert metrics["weir_quota_used_calls" + quota] == 2
    assert metrics["weir_quota_limit_calls" + quota] == 250
    assert metrics['weir_gate_wait_seconds{gate="jobs",kind="api"}'] == float("inf")
    assert metrics['weir_gate_holds{gate="jobs",kind="api"}'] == 1
    assert 200 < metrics['weir_gate_wait_seconds{gate="127.0.0.3",kind="host"}'] < 301
    assert metrics["weir_ledger_trouble"] == 0


def test_the_busy_page_shows_markup_as_text(busy, tmp_path):
    page = Page(busy.url("/"), tmp_path / "profile")

    assert page.parts["link"] == "live"
    assert page.parts["totals"].startswith("Calls saved 3 42% of all calls Sent 4")
    assert "248 left" in page.parts["gates"] and "Stopped" in page.parts["gates"]
    assert re.search(r"127\.0\.0\.3 cooling [45]m", page.parts["gates"])
    assert "retrying 1 of 10" in page.parts["polls"]
    assert re.search("nightly shop /nightly Mon .* America/New_York", page.parts["rules"])
    for part in ("timeline", "copies"):
        assert '"><b>bold</b>' in page.parts[part]
    assert not page.tags & {"img", "b"}


def test_the_empty_page_works_behind_a_token(start_weir, tmp_path):
    weir = start_weir("token = t0ken-0123456789abcdef")
    page = Page(weir.url("/~t0ken-0123456789abcdef"), tmp_path / "profile")
    assert page.parts["link"] == "live"
    assert "Every gate is open" in page.parts["gates"]


def test_local_urls_are_only_read_and_never_cached(start_weir):
    weir = start_weir()
    assert "default-src 'none'" in weir.get("/").headers["Content-Security-Policy"]
    for path in ("/", "/_weir/status", "/_weir/metrics?x=1", "/_weir/ca.pem"):
        assert "no-store" in weir.request("HEAD", path).headers["Cache-Control"]
        refusal = weir.request("POST", path, body="x")
        assert (refusal.status, refusal.headers["Allow"]) == (405, "GET, HEAD")
    assert weir.get("/_weir/ca.key").status == 404


def test_many_hosts_leave_every_view_bounded(start_weir, origin):
    hosts = 10_000 if LONG else 120
    origin.on("*", Reply("x", close=True))
    weir = start_weir("interval = 1h")

    def fetch(first):
        with weir.connect() as connection:
            for number in range(first, hosts, 20):
                url = f"http://h{number}.localhost:{origin.port}/"
                assert connection.request(url).status == 200

    in_parallel(fetch, range(20))
    weir.run("hold", "zzz.localhost")

    status = weir.status()
    assert (len(status["gates"]), status["omitted"]["gates"]) == (50, hosts + 1 - 50)
    assert status["gates"][0]["name"] == "zzz.localhost"
    assert len(json.dumps(status)) < 100_000
    table = weir.run("status").stdout
    assert table.count("\n") < 70 and f"and {hosts + 1 - 50} more" in table
    assert len(metrics_of(weir)) < 250
