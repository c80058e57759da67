"""A scripted origin on loopback that records every request it receives."""

import contextlib
import fnmatch
import http.client
import io
import itertools
import json as jsonlib
import socket
import threading
import traceback

from . import wire
from .waiting import now, wait_until


class Reply:
    """
    One answer. It waits for the threading.Event `after`, then for `delay` seconds. `raw` bytes
    go out in place of a well-formed answer, and close the connection, as `close` does.
    """

    def __init__(self, body=b"", status=200, headers=None, *, json=None, raw=None, after=None,
                 delay=0, close=False):
        self.body = wire.to_bytes(body if json is None else jsonlib.dumps(json))
        self.status, self.raw, self.after, self.delay = status, raw, after, delay
        self.close = close or raw is not None
        self.headers = wire.pairs(headers)
        if json is not None and not wire.has_field(self.headers, "content-type"):
            self.headers.append(("Content-Type", "application/json"))

    def to_bytes(self, method):
        if self.raw is not None:
            return wire.to_bytes(self.raw)
        fields = list(self.headers)
        bodiless = self.status in (204, 304)
        if not bodiless and not wire.has_field(fields, "content-length", "transfer-encoding"):
            fields.append(("Content-Length", len(self.body)))
        reason = http.client.responses.get(self.status, "Unknown")
        head = wire.head_bytes(f"HTTP/1.1 {self.status} {reason}", fields)
        return head if bodiless or method == "HEAD" else head + self.body


class Arrival:
    """
    A request as the origin saw it. `time` is when its head had come, and `answered` the moment
    before the last write of its answer, both by now(). `number` counts from 1, as does
    `connection`. A handler may misbehave through send(), pause(), reset() and `socket`.
    """

    def __init__(self, origin, sock, connection, head):
        self.time = now()
        self.answered = None
        self.number = None
        self.socket, self.connection, self.head, self.body = sock, connection, head, b""
        line, _, fields = head.partition(b"\r\n")
        self.method, self.target, self.version = line.decode("latin-1").split(" ")
        self.path, _, self.query = self.target.partition("?")
        self.headers = http.client.HTTPMessage()
        for field in io.BytesIO(fields.rstrip(b"\r\n")):
            name, _, value = field.decode("latin-1").partition(":")
            self.headers[name] = value.strip(" \t\r\n")
        self._origin = origin

    def send(self, data):
        self.answered = now()
        self.socket.sendall(wire.to_bytes(data))

    def pause(self, seconds=None, until=None):
        """Waits for a time, for an event, or else for the end of the test."""
        stopping = self._origin.stopping
        if until:
            while not until.wait(0.1) and not stopping.is_set():
                pass
        else:
            stopping.wait(seconds)
        if stopping.is_set():
            raise ConnectionAbortedError

    def reset(self):
        wire.reset(self.socket)

    def __repr__(self):
        return f"<{self.method} {self.target} at {self.time:.3f}>"


def _read_head(stream):
    lines = []
    while (line := stream.readline()) != b"\r\n":
        if not line:
            raise ConnectionAbortedError
        lines.append(line)
    return b"".join(lines) + line


def _read_body(stream, headers):
    if "chunked" not in headers.get("Transfer-Encoding", ""):
        return stream.read(int(headers.get("Content-Length", 0)))
    chunks = []
    while size := int(stream.readline().split(b";")[0] or b"0", 16):
        chunks.append(stream.read(size + 2)[:-2])
    _read_head(stream)
    return b"".join(chunks)


class Origin:
    """Unless scripted with on(), it answers 200 with "answer NUMBER to TARGET"."""

    def __init__(self, host="127.0.0.1", port=0, tls=None):
        """`tls` is a server's ssl.SSLContext."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family, backlog=1024)
        self.host, self.port = host, self._listener.getsockname()[1]
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.base = f"{'https' if tls else 'http'}://{self.address}"
        self.arrivals = []
        self.connections = 0
        self.stopping = threading.Event()
        self._tls, self._scripts, self._faults, self._sockets = tls, [], [], set()
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, target="/"):
        return self.base + target

    def on(self, path, *steps):
        """
        Scripts the paths that match a glob; the latest script wins. Requests take the steps in
        turn, and the last one repeats. A step is a Reply, or a function of the Arrival that
        returns one, or that writes for itself and returns None to close the connection.
        """
        self._scripts.insert(0, (path, itertools.chain(steps, itertools.repeat(steps[-1]))))

    def seen(self, path="*"):
        return [a for a in list(self.arrivals) if fnmatch.fnmatchcase(a.path, path)]

    def count(self, path="*"):
        return len(self.seen(path))

    def wait_for(self, count, path="*"):
        """Returns the count-th arrival, once there is one."""
        wait_until(lambda: self.count(path) >= count, f"arrival {count} at {path}")
        return self.seen(path)[count - 1]

    def gaps(self, path="*"):
        """Seconds from each answer (or arrival, if it got none) to the next arrival."""
        seen = sorted(self.seen(path), key=lambda arrival: arrival.time)
        return [b.time - (a.answered or a.time) for a, b in zip(seen, seen[1:])]

    def close(self):
        """From now on connections are refused. Fails if a handler raised an exception."""
        self.stopping.set()
        for sock in [self._listener, *self._sockets.copy()]:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)
        self._listener.close()
        assert not self._faults, "the origin failed:\n" + self._faults[0]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(
                    target=self._serve, args=(sock, self.connections), daemon=True).start()

    def _serve(self, sock, connection):
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                sock = self._tls.wrap_socket(sock, server_side=True)
            self._sockets.add(sock)
            with sock.makefile("rb") as stream:
                while self._exchange(sock, stream, connection):
                    pass
        except OSError:
            pass  # weir may hang up at any time
        except Exception:
            self._faults.append(traceback.format_exc())
        finally:
            self._sockets.discard(sock)
            sock.close()

    def _exchange(self, sock, stream, connection):
        arrival = Arrival(self, sock, connection, _read_head(stream))
        try:
            arrival.body = _read_body(stream, arrival.headers)
        finally:
            step = self._record(arrival)  # a cut body counts against a quota too
        reply = step(arrival) if callable(step) else step
        if reply is None:
            return False
        if reply.after:
            arrival.pause(until=reply.after)
        arrival.pause(reply.delay)
        arrival.send(reply.to_bytes(arrival.method))
        return not reply.close

    def _record(self, arrival):
        with self._lock:
            arrival.number = len(self.arrivals) + 1
            self.arrivals.append(arrival)
            for path, steps in self._scripts:
                if fnmatch.fnmatchcase(arrival.path, path):
                    return next(steps)
        return Reply(f"answer {arrival.number} to {arrival.target}")
