"""CONNECT: interception, tunnels, and what weir asks of an origin's certificate."""

import base64
import contextlib
import re
import socket
import ssl
import subprocess
import threading

import pytest

from harness import Authority, Reply


@pytest.fixture
def trusting(start_weir, authority):
    """Starts a weir that trusts the test origins."""
    return lambda config="", **options: start_weir(
        f"upstream-ca = {authority.pem}\n{config}", **options)


@pytest.fixture
def parent(origin):
    """An origin that also relays CONNECT to loopback ports, as a parent proxy would."""
    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def relay(arrival):
        port = int(arrival.target.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as upstream:
            arrival.send("HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=pump, args=(upstream, arrival.socket), daemon=True).start()
            pump(arrival.socket, upstream)

    origin.on("127.0.0.1:*", relay)
    return origin


def test_the_chain_passes_strict_verification(start_weir, tmp_path):
    weir = start_weir()
    long_name = ".".join(["a" * 60] * 3) + ".localhost"
    for host, check in [("api.localhost", "hostname"), (long_name, "hostname"),
                        ("127.0.0.2", "ip"), ("[::1]", "ip")]:
        with weir.connect().tunnel(f"{host}:443") as connection:
            name = host.strip("[]")
            leaf = connection.start_tls(weir.state / "ca.pem", name).socket.getpeercert(True)
        (tmp_path / "leaf.pem").write_text(ssl.DER_cert_to_PEM_cert(leaf))
        subprocess.run(["openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile",
                        weir.state / "ca.pem", f"-verify_{check}", name, tmp_path / "leaf.pem"],
                       check=True)


def test_the_authority_is_served_and_kept(start_weir):
    weir = start_weir()
    served = weir.get("/_weir/ca.pem").text
    assert served == (weir.state / "ca.pem").read_text()
    assert "PRIVATE" not in served
    assert weir.restart().get("/_weir/ca.pem").text == served


def test_a_hit_never_contacts_the_origin(trusting, tls_origin):
    weir = trusting()
    weir.get(tls_origin.url("/a"))
    assert weir.restart().get(tls_origin.url("/a")).hit
    assert tls_origin.connections == 1


def test_a_client_that_rejects_the_certificate_gets_one_line_of_advice(trusting, tls_origin):
    weir = trusting()
    weir.curl(tls_origin.url("/trusted"))
    for _ in range(3):
        result = subprocess.run(["curl", "-sS", "-x", weir.url(""), tls_origin.url("/a")],
                                env=weir.env, capture_output=True)
        assert result.returncode == 60
    weir.wait_for_log("weir run .*ca.pem")
    weir.stop()
    assert weir.log.count("ca.pem") == 1
    assert tls_origin.count("/a") == 0


def test_a_client_that_accepts_the_certificate_gets_no_advice(trusting, tls_origin):
    weir = trusting()
    weir.curl(tls_origin.url("/a"))
    weir.get(tls_origin.url("/a"))
    weir.stop()
    assert "ca.pem" not in weir.log


@pytest.mark.parametrize("fault, cause", [
    ("stranger", "issuer|signature|self.signed"), ("expired", "expired"), ("misnamed", "name")])
def test_a_bad_certificate_gets_no_request_and_costs_no_slot(
        trusting, make_origin, authority, tmp_path, fault, cause):
    bad = make_origin(tls={
        "stranger": lambda: Authority(tmp_path / "stranger").server_context(),
        "expired": lambda: authority.server_context(days=-1),
        "misnamed": lambda: authority.server_context(["other.localhost"]),
    }[fault]())
    good = make_origin(tls=True)
    weir = trusting("interval = 1h\nquota = 1 per day")

    answer = weir.get(bad.url("/a"))

    assert answer.status == 502
    assert "tls_certificate_error" in answer.headers["Proxy-Status"]
    assert re.search(cause, answer.json()["detail"]) and "upstream-ca" in answer.json()["detail"]
    assert bad.count() == 0
    assert weir.get(good.url("/a")).status == 200  # the same host, so the same gate


def test_a_private_authority_is_not_trusted_unless_named(start_weir, tls_origin, authority):
    weir = start_weir(env={"SSL_CERT_FILE": str(authority.pem)})
    assert weir.get(tls_origin.url("/a")).status == 502


def test_a_tunnelled_host_is_neither_cached_nor_gated(start_weir, tls_origin, authority):
    large = bytes(range(256)) * 16384
    tls_origin.on("/echo", lambda arrival: Reply(arrival.body))
    weir = start_weir("tunnel = LocalHost.")
    for _ in range(2):
        with weir.connect().tunnel(f"localhost:{tls_origin.port}") as connection:
            connection.start_tls(authority.pem, "localhost")  # the origin's own certificate
            assert connection.request("/a").headers["Via"] is None
            assert connection.request("/echo", "POST", body=large).body == large
    assert tls_origin.count("/a") == 2
    assert weir.status()["counters"]["tunnels"] == 2

    with weir.connect().tunnel(tls_origin.address) as other, pytest.raises(ssl.SSLError):
        other.start_tls(authority.pem, "127.0.0.1")


def test_a_tunnel_to_a_closed_port_gets_a_502(start_weir, origin):
    weir = start_weir("tunnel = 127.0.0.1")
    origin.close()
    with weir.connect() as connection:
        assert connection.request(origin.address, "CONNECT").status == 502


def test_a_host_cannot_be_both_tunnelled_and_an_api(make_weir):
    weir = make_weir("tunnel = api.localhost\n[api a]\nurl = https://API.localhost./v1")
    assert "tunnel" in weir.run("serve", status=2).stderr


def test_a_websocket_is_refused_with_the_remedy(trusting, origin, tls_origin):
    weir = trusting()
    for server in (origin, tls_origin):
        answer = weir.get(server.url("/ws"), {"Connection": "Upgrade", "Upgrade": "WebSocket"})
        assert answer.status == 501
        assert '"tunnel"' in answer.json()["detail"]
        assert server.connections == 0


def test_a_parent_proxy_carries_fetches_and_tunnels(trusting, parent, make_origin, authority):
    secure, plain, tunnelled = make_origin(tls=True), make_origin(), make_origin(tls=True)
    weir = trusting(f"interval = 0\nupstream-proxy = http://me:hunter2@{parent.address}")

    assert weir.get(secure.url("/s")).text == "answer 1 to /s"
    assert weir.get(plain.url("/p?q=1")).status == 200
    weir.reload(f"tunnel = 127.0.0.1\nupstream-proxy = http://me:hunter2@{parent.address}")
    with weir.connect().tunnel(tunnelled.address) as connection:
        assert connection.start_tls(authority.pem, "127.0.0.1").request("/t").status == 200

    first, second, third = parent.arrivals
    assert (first.method, first.target) == ("CONNECT", secure.address)
    assert second.target in (plain.url("/p?q=1"), plain.address)
    assert (third.method, third.target) == ("CONNECT", tunnelled.address)
    for arrival in parent.arrivals:
        assert base64.b64decode(arrival.headers["Proxy-Authorization"][6:]) == b"me:hunter2"
    assert secure.arrivals[0].headers["Proxy-Authorization"] is None
    assert "hunter2" not in weir.log


def test_a_parent_proxy_s_refusal_is_not_the_origin_s_answer(trusting, parent, tls_origin):
    parent.on(tls_origin.address, Reply("no", 403))
    weir = trusting(f"upstream-proxy = {parent.base}\nquota = 5 per day")
    answer = weir.get(tls_origin.url("/a"))
    assert answer.status == 502 and "403" in answer.json()["detail"]
    assert [gate["quotas"][0]["used"] for gate in weir.status()["gates"]] in ([], [0])


def test_inherited_proxy_variables_are_ignored(trusting, parent, tls_origin):
    weir = trusting(env={"https_proxy": parent.base, "ALL_PROXY": parent.base})
    assert weir.get(tls_origin.url("/a")).status == 200
    assert parent.connections == 0


def test_no_proxy_does_not_lead_round_the_parent(trusting, parent, tls_origin):
    weir = trusting(f"upstream-proxy = {parent.base}", env={"no_proxy": "*"})
    assert weir.get(tls_origin.url("/a")).status == 200
    assert parent.count() == 1
