"""Clients: a connection that sends exactly what it is told, and the real curl."""

import http.client
import io
import json
import socket
import ssl
import subprocess
import tempfile

from . import wire
from .waiting import PATIENCE


class Response:
    """A whole answer. `headers` ignores case, gives None for a missing name, and has get_all()."""

    def __init__(self, status, headers, body):
        self.status, self.headers, self.body = status, headers, body

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)

    @property
    def cache(self):
        """The parameters of weir's Cache-Status member, such as {"hit": True, "ttl": "300"}."""
        member = ",".join(self.headers.get_all("Cache-Status", [])).split(",")[-1]
        parameters = (part.strip().partition("=") for part in member.split(";")[1:])
        return {name: value or True for name, _, value in parameters}

    @property
    def hit(self):
        return "hit" in self.cache

    def __repr__(self):
        return f"<{self.status} {self.headers.items()} {self.body[:400]!r}>"


class Connection:
    """Adds only Host and Content-Length to a request, and only when they are missing."""

    def __init__(self, host, port, timeout=PATIENCE):
        self.socket = socket.create_connection((host, port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.host = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self._method = "GET"

    def send_raw(self, data):
        self.socket.sendall(wire.to_bytes(data))
        return self

    def send(self, target, method="GET", headers=None, body=None):
        fields = wire.pairs(headers)
        if not wire.has_field(fields, "host"):
            absolute = "://" in target and not target.startswith("/")
            fields.insert(0, ("Host", target.split("/")[2] if absolute else self.host))
        content = wire.to_bytes(body or b"")
        if body is not None and not wire.has_field(fields, "content-length", "transfer-encoding"):
            fields.append(("Content-Length", len(content)))
        self._method = method
        return self.send_raw(wire.head_bytes(f"{method} {target} HTTP/1.1", fields) + content)

    def begin(self):
        """Reads only the head; the http.client.HTTPResponse that it returns reads the body."""
        answer = http.client.HTTPResponse(self.socket, method=self._method)
        answer.begin()
        return answer

    def response(self):
        """A broken transfer raises http.client.HTTPException or OSError."""
        with self.begin() as answer:
            return Response(answer.status, answer.headers, answer.read())

    def request(self, *arguments, **options):
        return self.send(*arguments, **options).response()

    def read_to_end(self):
        """Every byte until the other side closes."""
        return b"".join(iter(lambda: self.socket.recv(65536), b""))

    def tunnel(self, address, headers=None):
        """Sends CONNECT, and expects 200."""
        self.host = address
        with self.send(address, "CONNECT", headers).begin() as answer:
            assert answer.status == 200, f"CONNECT got {answer.status}"
        return self

    def start_tls(self, ca, name):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(ca)
        self.socket = context.wrap_socket(self.socket, server_hostname=name)
        return self

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def curl(*arguments, env=None):
    """Runs curl, which must succeed, and returns the last answer that it got."""
    with tempfile.NamedTemporaryFile() as heads:
        command = ["curl", "-q", "--silent", "--show-error", "--globoff", "--noproxy", "",
                   "--dump-header", heads.name, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, timeout=PATIENCE, env=env)
        assert result.returncode == 0, result.stderr.decode()
        head = io.BytesIO(heads.read().split(b"\r\n\r\n")[-2])
    status = int(head.readline().split()[1])
    return Response(status, http.client.parse_headers(head), result.stdout)
