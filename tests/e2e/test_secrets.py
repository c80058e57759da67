"""Keys reach their origin and nothing else, and no caller gets another's answer."""

import base64
import gzip
import threading
from urllib.parse import quote

import pytest

from harness import Reply, wait_until

KEYS = {
    "query": "Qk7+vT2/mXw9zLp4Rb8=",
    "path": "9f8e7d6c5b4a39281706f5e4d3c2b1a0",
    "header": "Hd3nV8sKq1Yw6Tz5",
    "bearer": "Br5xM2cJ7uGf0Ne9",
    "cookie": "Ck4pW9dL3hSa8Vy1",
    "named": "plainword",
    "added header": "Ah6tB1rE5oZi2Uq7",
    "added query": "Aq8mF4gX0kDc3Ws6",
    "location": "Lc2yP7jN6eRb9Hx4",
    "set-cookie": "Sc1vG5aT8wKm4Jd0",
}
TARGET = f"/v1/{KEYS['path']}/data?apikey={quote(KEYS['query'], '')}&who={KEYS['named']}&s=A"
HEADERS = {"X-Auth-Token": KEYS["header"], "Authorization": f"Bearer {KEYS['bearer']}",
           "Cookie": f"sid={KEYS['cookie']}"}


@pytest.fixture
def weir(start_weir, tls_origin, authority):
    return start_weir(f"""
        upstream-ca = {authority.pem}
        log-hits = yes
        [api shop]
        url = {tls_origin.base}
        interval = 1ms
        fresh = 1h
        secret = who
        header = X-Shop: ${{SHOP_KEY}}
        query = client={KEYS['added query']}
    """, env={"SHOP_KEY": KEYS["added header"]})


def assert_no_key(where, data):
    data = data.encode() if isinstance(data, str) else data
    for name, key in KEYS.items():
        for spelling in (key, quote(key, ""), base64.b64encode(key.encode()).decode()[:-4]):
            assert spelling.encode() not in data, f"the {name} key is in {where}"


def assert_nothing_leaked(weir):
    for path in ("/", "/_weir/status", "/_weir/metrics"):
        assert_no_key(path, weir.get(path).body)
    for command in ("status", "log"):
        assert_no_key(command, weir.run(command).stdout)
    assert_no_key("the log", weir.log)
    weir.kill()  # so that write-ahead logs are still there to read
    for path in weir.state.rglob("*"):
        if path.is_file():
            assert_no_key(path.name, path.read_bytes())


def test_additions_replace_the_client_s(weir, tls_origin):
    weir.get("/shop/a?client=mine&b=2&client=again", [("x-shop", "mine"), ("X-Shop", "again")])
    arrival = tls_origin.arrivals[0]
    assert arrival.headers.get_all("X-Shop") == [KEYS["added header"]]
    assert sorted(arrival.query.split("&")) == ["b=2", f"client={KEYS['added query']}"]
    assert weir.get("/shop/a?b=2").hit


@pytest.mark.parametrize("padding", [0, 3_000_000], ids=["small", "large"])
def test_an_echo_is_stored_unreadably_and_is_still_a_hit(weir, tls_origin, padding):
    tls_origin.on("/v1/*", lambda arrival: Reply(b"." * padding + arrival.head, headers={
        "Link": f'<{arrival.target}&page=2>; rel="next"',
        "Set-Cookie": f"sid={KEYS['set-cookie']}"}))

    first = weir.get(tls_origin.url(TARGET), HEADERS)
    assert KEYS["header"] in first.text
    weir.restart()
    assert weir.get(tls_origin.url(TARGET), HEADERS).hit
    assert_nothing_leaked(weir)

    again = weir.start().get("/shop" + TARGET, HEADERS)
    assert again.hit and again.body == first.body
    assert tls_origin.count() == 1


@pytest.mark.parametrize("name", ["query", "path", "header", "bearer", "cookie", "named"])
def test_an_echo_of_any_one_key_is_noticed(weir, tls_origin, name):
    tls_origin.on("/v1/*", Reply(json={"you": KEYS[name]}))
    weir.get("/shop" + TARGET, HEADERS)
    weir.restart()
    assert_nothing_leaked(weir)


def test_a_compressed_echo_is_noticed(weir, tls_origin):
    packed = gzip.compress(f"your key is {KEYS['header']}, as you know ".encode() * 20)
    tls_origin.on("/v1/*", Reply(packed, headers={"Content-Encoding": "gzip"}))
    weir.get("/shop" + TARGET, HEADERS)
    assert weir.restart().get("/shop" + TARGET, HEADERS).hit
    weir.stop()
    assert all(packed[10:40] not in path.read_bytes() for path in weir.state.glob("cache.db*"))


def test_a_key_in_a_stored_redirect_is_not_written(weir, tls_origin):
    location = f"/signed?token={KEYS['location']}"
    tls_origin.on("/go", Reply("moved", headers={"Location": location}))
    weir.get("/shop/go")
    answer = weir.restart().get("/shop/go")
    assert answer.hit and answer.headers["Location"].endswith(location)
    weir.get("/shop" + location)
    assert_nothing_leaked(weir)


def test_errors_and_refusals_leak_nothing(weir, tls_origin):
    tls_origin.on("/v1/*", Reply(raw=f"garbage {TARGET} {KEYS['header']}\r\n\r\n"))
    tls_origin.on("/refuse", lambda arrival: Reply(arrival.head, 429, {
        "Retry-After": "600", "X-Seen": arrival.target}))

    answers = [weir.get("/shop" + TARGET, HEADERS)]
    weir.reload(weir.config_file.read_text().replace("interval = 1ms", "interval = 0"))
    answers += [weir.get("/shop/refuse"), weir.get("/shop" + TARGET, HEADERS),
                weir.get(f"/http://me:{KEYS['header']}@{tls_origin.address}{TARGET}"),
                weir.get("/no-such-api" + TARGET)]

    assert [answer.status for answer in answers] == [502, 429, 429, 400, 404]
    assert b"X-Shop" in answers[1].body
    for answer in answers:
        assert_no_key(repr(answer), answer.headers.as_bytes() + answer.body)
    assert_nothing_leaked(weir)


CALLERS = [
    {}, {"Authorization": "Bearer a"}, {"Authorization": "Bearer b"}, {"Cookie": "s=a"},
    {"X-Api-Key": "a"}, {"X-Api-Key": "b"}, {"X-Tenant": "a"}, {"X-Tenant": "b"},
    {"X-Tenant": "a", "Cookie": "s=a"}, {"X-Tenant": ""},
]


@pytest.mark.parametrize("freshness", ["fresh = 1h", "interval = 1h per url"],
                         ids=["rule", "interval"])
def test_callers_with_other_headers_never_share(start_weir, origin, freshness):
    weir = start_weir(f"interval = 0\n[rule all]\nmatch = /*\n{freshness}")
    firsts = [weir.get(origin.url("/me"), headers) for headers in CALLERS]
    assert not any(answer.hit for answer in firsts)
    weir.restart()
    for headers, first in zip(CALLERS, firsts):
        again = weir.get(origin.url("/me"), headers)
        assert (again.status, again.hit) == (first.status, first.status == 200)
        assert again.status == 429 or again.body == first.body


def test_callers_with_other_headers_never_share_a_fetch(start_weir, origin):
    release = threading.Event()
    origin.on("/me", lambda arrival: Reply(str(arrival.number), after=release))
    weir = start_weir("interval = 0\nconcurrency = 20\nfresh = 1h")

    connections = [weir.send(origin.url("/me"), headers=headers) for headers in CALLERS]
    wait_until(lambda: origin.count() == len(CALLERS))
    release.set()

    assert len({connection.response().text for connection in connections}) == len(CALLERS)
    for connection in connections:
        connection.close()


def test_a_public_lifetime_does_not_cross_credentials(start_weir, origin):
    origin.on("/me", lambda arrival: Reply(str(arrival.number), headers={
        "Cache-Control": "public, max-age=600"}))
    weir = start_weir("interval = 0")
    callers = CALLERS[:6]
    assert len({weir.get(origin.url("/me"), headers).text for headers in callers}) == len(callers)


@pytest.mark.parametrize("padding", [0, 2 << 20], ids=["small", "large"])
def test_a_key_in_a_posted_body_is_not_written_when_it_is_echoed(origin, start_weir, padding):
    weir = start_weir("methods = GET HEAD POST\nfresh = 1h")
    body = b'{"login": "Pb3kT9vQ6xWm1Zr8"}'
    origin.on("*", Reply(body + b" " * padding))

    weir.request("POST", origin.url(), body=body)
    weir.restart()
    again = weir.request("POST", origin.url(), body=body)
    assert again.hit and again.body == body + b" " * padding
    for path in weir.state.rglob("*"):
        assert not path.is_file() or b"Pb3kT9vQ6xWm1Zr8" not in path.read_bytes(), path
