"""weir explain: what it foretells is what a request then does, and it sends nothing itself."""

import re

import pytest

from harness import Reply, wait_until


def config_for(origin, *lines):
    return "\n".join(["[api shop]", f"url = {origin.url('')}", "query = apikey=${KEY}", *lines])


def line_of(text, label):
    return re.search(rf"^{label} +(.*(\n  +.*)*)", text, re.MULTILINE)[1]


@pytest.mark.parametrize("running", [True, False])
def test_rule_copy_gate_and_verdict(origin, start_weir, running):
    weir = start_weir(config_for(origin, "[rule prices]", "match = /prices*", "fresh = 1h"),
                      env={"KEY": "hunter2"})
    assert weir.get(origin.url("/prices?token=hunter3")).status == 200
    if not running:
        weir.stop()

    hit = weir.run("explain", "shop/prices?token=hunter3").stdout
    assert ("No proxy is running" in hit) != running
    assert line_of(hit, "Rule") == f"prices, at {weir.config_file}:4"
    assert re.search(r'fresh until .* \(in 59m\d+s\), by "fresh"', line_of(hit, "Copy"))
    assert line_of(hit, "Now") == "answered from the cache, at no cost"
    assert re.search(r"fresh += 1h +# .*weir.conf:6\n", hit)
    assert re.search(r"interval += 5m +# default\n", hit)
    assert "hunter" not in hit

    other = weir.run("explain", "shop/prices?token=hunter3", "-H", "Cookie: a=b").stdout
    assert line_of(other, "Copy").startswith("only for other headers")

    miss = weir.run("explain", origin.url("/stock")).stdout
    assert line_of(miss, "Rule") == "none matches"
    assert re.search(r"next slot at .* \(in (5m|4m\d+s)\)", line_of(miss, "Gate"))
    assert line_of(miss, "Now").startswith("refused with 429")

    if not running:
        weir.start()
    assert weir.get(origin.url("/prices?token=hunter3")).hit
    assert weir.get(origin.url("/stock")).status == 429
    assert len(origin.arrivals) == 1


def test_first_run_leaves_nothing_behind(origin, make_weir):
    weir = make_weir()

    assert line_of(weir.run("explain", origin.url("/")).stdout, "Now").startswith("sent")
    assert not weir.state.exists()
    assert not origin.arrivals


def test_stale_copy_and_waiting(origin, start_weir):
    weir = start_weir("fresh = 1ms\nstale = 1h\nwait = 10m")
    origin.on("/a", Reply("old"))
    weir.get(origin.url("/a"))

    def verdict(*arguments):
        return line_of(weir.run("explain", *arguments).stdout, "Now")

    wait_until(lambda: verdict(origin.url("/a")).startswith("answered with the stale"), "staleness")
    assert verdict("-X", "POST", origin.url("/a")).startswith("held until its slot")
    assert weir.get(origin.url("/a")).text == "old"
    assert len(origin.arrivals) == 1


def test_needs_no_keys_in_its_own_environment(origin, start_weir):
    weir = start_weir(config_for(origin), env={"KEY": "hunter2"})
    weir.get(origin.url("/a"))
    del weir.env["KEY"]

    assert line_of(weir.run("explain", "shop/a").stdout, "Copy").startswith("a 200")
    weir.stop()
    offline = weir.run("explain", "shop/a")
    assert "not in the environment" in offline.stderr
    assert line_of(offline.stdout, "Gate").startswith("shut")


@pytest.mark.parametrize("arguments", [["nowhere/x"], ["http://a.test", "-H", "oops"], []])
def test_mistakes(make_weir, arguments):
    assert make_weir().run("explain", *arguments, status=2).stdout == ""
