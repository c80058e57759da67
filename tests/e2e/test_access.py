"""Who may use weir, and where it will go for them. Every destination here is on loopback."""

import base64

import pytest

from harness import Reply, curl

TOKEN = "t0ken-0123456789abcdef"


def password(token):
    return {"Proxy-Authorization": "Basic " + base64.b64encode(f"me:{token}".encode()).decode()}


@pytest.fixture
def guarded(start_weir, origin, authority):
    return start_weir(f"""
        token = {TOKEN}
        upstream-ca = {authority.pem}
        interval = 0
        [api shop]
        url = {origin.base}
    """)


def test_the_token_comes_three_ways_and_goes_no_further(guarded, origin, tls_origin):
    assert guarded.get(origin.url("/1"), password(TOKEN)).status == 200
    assert guarded.get("/shop/2", {"Weir-Token": TOKEN}).status == 200
    assert guarded.get(f"/~{TOKEN}/shop/3").status == 200
    assert guarded.get(f"/~{TOKEN}/{origin.base}/4").status == 200
    assert guarded.curl("--proxy-user", f":{TOKEN}", tls_origin.url("/5")).status == 200
    assert guarded.curl("--proxy-anyauth", "-U", f"me:{TOKEN}", tls_origin.url("/6")).status == 200

    arrivals = origin.arrivals + tls_origin.arrivals
    assert [arrival.target for arrival in arrivals] == ["/1", "/2", "/3", "/4", "/5", "/6"]
    for arrival in arrivals:
        assert TOKEN.encode() not in arrival.head
        assert arrival.headers["Proxy-Authorization"] is None
    assert TOKEN not in guarded.log


def test_a_browser_s_referer_does_not_carry_the_token_out(guarded, origin):
    guarded.get(f"/~{TOKEN}/shop/b", {"Referer": guarded.url(f"/~{TOKEN}/shop/a")})
    assert TOKEN.encode() not in origin.arrivals[0].head


def test_nothing_is_served_without_the_token(guarded, origin):
    origin.on("/kept", Reply("private", headers={"Cache-Control": "max-age=600"}))
    guarded.get("/shop/kept", {"Weir-Token": TOKEN})

    for wrong in (TOKEN[:-1], TOKEN + "x", TOKEN.upper(), ""):
        for headers in ({}, password(wrong), {"Weir-Token": wrong}):
            answer = guarded.get(origin.url("/kept"), headers)
            assert (answer.status, answer.headers["Proxy-Authenticate"][:5]) == (407, "Basic")
            with guarded.connect() as connection:
                assert connection.request(origin.address, "CONNECT", headers).status == 407
            for path in ("/", "/_weir/status", "/_weir/metrics", "/_weir/ca.pem", "/shop/kept",
                         f"/{origin.base}/kept", f"/~{wrong}/shop/kept"):
                assert guarded.get(path, headers).status == 401, path
    assert origin.count() == 1


def test_rewritten_links_keep_the_token(guarded, origin):
    origin.on("/old", Reply(status=302, headers={"Location": "/new"}))
    assert curl("--location", guarded.url(f"/~{TOKEN}/shop/old")).text == "answer 2 to /new"


def test_listening_beyond_loopback_needs_a_token(make_weir):
    assert "token" in make_weir(listen="0.0.0.0:0").run("serve", status=2).stderr


def test_beyond_loopback_only_named_private_destinations_are_reached(start_weir, make_origin):
    named, unnamed = make_origin("127.0.0.2"), make_origin()
    weir = start_weir(f"token = {TOKEN}\n[api named]\nurl = {named.base}", listen="0.0.0.0:0")
    weir.host = "127.0.0.1"

    for host in ("127.0.0.1", "localhost", "any.localhost", "[::1]"):
        answer = weir.get(f"http://{host}:{unnamed.port}/", password(TOKEN))
        assert answer.status == 403, host
        assert "destination_ip_prohibited" in answer.headers["Proxy-Status"]
        assert "[api]" in answer.json()["detail"]
    assert unnamed.connections == 0
    assert weir.run("run", "curl", "-sS", named.url("/a")).stdout == "answer 1 to /a"


def test_naming_one_service_does_not_open_its_host_s_other_ports(start_weir, make_origin):
    other = make_origin("127.0.0.2")
    weir = start_weir(f"token = {TOKEN}\n[api named]\nurl = http://127.0.0.2", listen="0.0.0.0:0")
    weir.host = "127.0.0.1"
    assert weir.get(other.url("/"), password(TOKEN)).status == 403
    assert other.connections == 0


@pytest.mark.parametrize("headers", [
    {"Host": "rebound.example"},
    {"Host": "localhost.rebound.example:9347"},
    {"Host": "127.0.0.1.rebound.example"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Origin": "https://page.example"},
    {"Origin": "null"},
], ids=str)
def test_a_web_page_cannot_use_weir(start_weir, origin, headers):
    weir = start_weir(f"[api shop]\nurl = {origin.base}")
    for path in ("/shop/a", f"/{origin.base}/a", "/_weir/status"):
        assert weir.get(path, headers).status == 403, path
    assert origin.connections == 0


def test_the_user_s_own_browser_can(start_weir):
    weir = start_weir()
    for headers in ({"Sec-Fetch-Site": "none"}, {"Sec-Fetch-Site": "same-origin"},
                    {"Host": f"localhost:{weir.port}"}, {"Origin": weir.url("")}):
        assert weir.get("/_weir/status", headers).status == 200, headers
