"""The four ways in share one cache and one gate, and no spelling of a host gets round them."""

import ssl

import pytest

from harness import Reply, curl

KEY = "c0nf1gured-k3y"


@pytest.fixture
def api(start_weir, make_origin, authority):
    """A weir, and the HTTPS origin of its API at api.localhost."""
    origin = make_origin(tls=authority.server_context(["api.localhost", "other.localhost"]))
    origin.address = f"api.localhost:{origin.port}"
    origin.base = f"https://{origin.address}"
    weir = start_weir(f"""
        upstream-ca = {authority.pem}
        [api stocks]
        url = {origin.base}
        interval = 1h
        header = X-Api-Key: {KEY}
    """)
    return weir, origin


def connect_unchecked(weir, address, name):
    """A client that will take any certificate, and sends `name` as SNI."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = weir.connect().tunnel(address)
    connection.socket = context.wrap_socket(connection.socket, server_hostname=name)
    return connection


def test_four_ways_are_one_entry_and_one_gate(api):
    weir, origin = api

    def by_proxy(target):
        with weir.connect() as connection:
            return connection.request(origin.url(target))

    ways = [lambda target: weir.curl(origin.url(target)), by_proxy,
            lambda target: curl(weir.url("/" + origin.url(target))),
            lambda target: curl(weir.url("/stocks" + target))]

    assert {way("/quote?s=A").text for way in ways} == {"answer 1 to /quote?s=A"}
    assert {way("/quote?s=B").status for way in ways} == {429}
    assert origin.count() == 1
    assert [gate["name"] for gate in weir.status()["gates"]] == ["stocks"]
    assert weir.run("purge", "--all").stdout == "purged 1 copy\n"


def test_no_spelling_gets_round_the_gate(api):
    weir, origin = api
    weir.get("/stocks/first")

    for host in ("API.LocalHost", "api.localhost.", "Api.Localhost."):
        address = f"{host}:{origin.port}"
        assert weir.get(f"/https://{address}/first").hit
        for url in (f"/https://{address}/b", f"/HTTPS://{address}/b", f"http://{address}/b"):
            assert weir.get(url).status == 429, url
        with connect_unchecked(weir, address, "other.localhost") as connection:
            assert connection.request("/first", headers={"Host": "other.localhost"}).hit
            assert connection.request("/b", headers={"Host": "other.localhost"}).status == 429
    with connect_unchecked(weir, origin.address, None) as connection:
        assert connection.request("/b").status == 429
        assert connection.request(f"https://other.localhost:{origin.port}/b").status == 400
    assert origin.count() == 1


def test_an_address_is_one_gate_however_it_is_written(start_weir, origin):
    weir = start_weir()
    weir.get(origin.url("/first"))
    for host in ("127.1", "0x7f000001", "2130706433", "127.0.0.1.", "[::ffff:127.0.0.1]"):
        assert weir.get(f"http://{host}:{origin.port}/b").status == 429, host
    assert origin.count() == 1


def test_sni_and_host_cannot_draw_a_key(api):
    weir, origin = api
    other = f"other.localhost:{origin.port}"
    with connect_unchecked(weir, other, "api.localhost") as connection:
        assert connection.request("/a", headers={"Host": origin.address}).status == 200
    assert origin.arrivals[0].headers["Host"] == other
    assert KEY.encode() not in origin.arrivals[0].head


def test_a_key_goes_only_to_the_scheme_and_port_of_its_api(start_weir, make_origin):
    plain, elsewhere = make_origin(), make_origin("127.0.0.2")
    weir = start_weir(f"""
        interval = 0
        [api on-this-port]
        url = https://{plain.address}
        header = X-Api-Key: {KEY}
        query = apikey={KEY}
        [api on-port-80]
        url = http://127.0.0.2
        header = X-Api-Key: {KEY}
    """)
    for origin in (plain, elsewhere):
        assert weir.get(origin.url("/a"), {"Host": plain.address}).status == 200
        assert KEY.encode() not in origin.arrivals[0].head


def test_redirects_and_next_pages_lead_through_weir(start_weir, origin):
    origin.on("/v1/old", Reply(status=302, headers={"Location": "new?x=1"}))
    origin.on("/v1/list", Reply("one", headers={"Cache-Control": "max-age=600", "Link": (
        f'<{origin.url("/v1/list?page=2,3")}>; rel="next"; title="<a>, b", '
        '</about>; rel=help, <mailto:a@example.com>; rel=author')}))
    weir = start_weir(f"interval = 0\n[api shop]\nurl = {origin.url('/v1')}")
    prefix = "/" + origin.base

    for way in ("/shop", prefix + "/v1"):
        assert weir.get(f"{way}/old").headers["Location"] == weir.url(f"{way}/new?x=1")
        assert weir.get(f"{way}/list").headers["Link"] == (
            f'<{weir.url(way)}/list?page=2,3>; rel="next"; title="<a>, b", '
            f'<{weir.url(prefix)}/about>; rel=help, <mailto:a@example.com>; rel=author')
    assert weir.get(origin.url("/v1/old")).headers["Location"] == "new?x=1"
    assert weir.address not in weir.get(origin.url("/v1/list")).headers["Link"]
    assert origin.count("/v1/list") == 1
    assert origin.count("/v1/new") == 0

    assert curl("--location", weir.url("/shop/old")).text.endswith("to /v1/new?x=1")
    assert "weir" in origin.seen("/v1/new")[0].headers["Via"]


def test_a_followed_redirect_meets_the_gate(start_weir, origin):
    origin.on("/old", Reply(status=301, headers={"Location": origin.url("/new")}))
    weir = start_weir()
    assert curl("--location", weir.url("/" + origin.url("/old"))).status == 429
    assert origin.count() == 1


def test_ipv6_on_both_sides(start_weir, make_origin, authority):
    origin = make_origin("::1", tls=True)
    weir = start_weir(f"upstream-ca = {authority.pem}", listen="[::1]:0")

    assert weir.run("run", "curl", "-gsS", origin.url("/a")).stdout == "answer 1 to /a"
    assert weir.get(f"/https://[0:0:0:0:0:0:0:1]:{origin.port}/a").hit
    assert origin.arrivals[0].headers["Host"] == origin.address
