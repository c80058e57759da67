"""Credentials reach the origin, and nothing that weir writes."""

import gzip

from harness import Reply

IN_QUERY, IN_HEADER, IN_COOKIE, CONFIGURED = "query-key", "header-key", "cookie-key", "our-key"
IN_PATH = "Zq81LmXw02KdPe7T"
KEYS = [IN_QUERY, IN_HEADER, IN_COOKIE, CONFIGURED, IN_PATH]


def written_by(weir):
    """Everything on disk, in the log and on the status pages, by where it is."""
    found = {str(path): path.read_bytes() for path in weir.state.rglob("*") if path.is_file()}
    found.update({page: weir.get(page).body for page in ("/", "/_weir/status", "/_weir/metrics")})
    found.update({name: weir.run(name, status=0).stdout.encode() for name in ("status", "log")})
    return {**found, "stderr": weir.log.encode()}


def test_planted_keys_are_written_nowhere(origin, start_weir):
    weir = start_weir(f"""
        [api a]
        url = {origin.base}
        interval = 1ms
        fresh = 1h
        store-if = status 200-399
        query = token=${{KEY}}
    """, env={"KEY": CONFIGURED})
    headers = {"X-Api-Key": IN_HEADER, "Cookie": f"a=1; b={IN_COOKIE}", "Accept-Encoding": "gzip"}
    packed = gzip.compress(f"You sent {IN_HEADER}.".encode(), compresslevel=0)
    origin.on("*/body", lambda arrival: Reply(arrival.head))
    origin.on("*/large", lambda arrival: Reply(b"x" * (3 << 20) + arrival.head))
    origin.on("*/packed", Reply(packed, 200, {"Content-Encoding": "gzip"}))
    origin.on("*/moved", lambda arrival: Reply("", 302, {"Location": f"/new?{arrival.query}"}))
    origin.on("*/error", lambda arrival: Reply(arrival.head, 400))
    origin.on("*/garbage", lambda arrival: Reply(raw=arrival.head))

    def fetch(name):
        return weir.get(origin.url(f"/{IN_PATH}/{name}?apikey={IN_QUERY}"), headers)

    first = {name: fetch(name) for name in ("body", "large", "packed", "moved")}
    assert all(key.encode() in origin.arrivals[0].head for key in KEYS)
    error, garbage = fetch("error"), fetch("garbage")
    assert (error.status, garbage.status) == (400, 502)
    assert CONFIGURED not in error.text + first["moved"].headers["Location"]
    assert not any(key in garbage.text for key in KEYS)

    written = written_by(weir)
    assert any(place.endswith("cache.db") for place in written)
    assert [(place, key) for place in written for key in KEYS
            if key.encode() in written[place]] == []

    weir.restart(crash=True)
    for name, before in first.items():
        after = fetch(name)
        assert after.hit and after.body == before.body, name


def test_a_sealed_copy_outlives_an_ignored_token(origin, start_weir):
    weir = start_weir("fresh = 1h\nignore = header Authorization")
    url = origin.url(f"/items/{IN_PATH}")
    assert IN_PATH in weir.get(url, {"Authorization": "Bearer monday"}).text
    weir.restart()
    assert weir.get(url, {"Authorization": "Bearer tuesday"}).hit


def test_links_lead_back_through_weir_without_its_key(origin, start_weir):
    weir = start_weir(f"[api a]\nurl = {origin.base}\nfresh = 1h\nquery = key={CONFIGURED}\n"
                      "interval = 0")
    origin.on("/list", lambda arrival: Reply(arrival.query.split("&")[0], 200, {
        "Link": f'<{origin.base}/list?page=2&key={CONFIGURED}>; rel="next"'}))
    for way in ("/a", f"/{origin.base}"):
        link = weir.get(f"{way}/list?page=1").headers["Link"]
        assert CONFIGURED not in link
        target = link[1:link.index(">")].removeprefix(weir.url(""))
        assert weir.get(target).text == "page=2"
    assert [a.query for a in origin.arrivals] == [f"page={n}&key={CONFIGURED}" for n in (1, 2)]
