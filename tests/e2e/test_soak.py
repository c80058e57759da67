"""
Everything at once: hits, misses, HTTPS, polls, hang-ups, purges and reloads, for a few seconds or,
in the long form, twenty minutes. Every body is checked against the one that the origin sent.
"""

import collections
import contextlib
import gzip
import os
import random
import re
import statistics
import threading
from pathlib import Path

from harness import LONG, Reply, in_parallel, now, wait_until
from harness.limits import PATIENT, assert_spaced, assert_within_quota

SECONDS = 1200 if LONG else 8
SIZES = [0, 100, 3000, 3000, 70_000, 70_000, 1_500_000]
CALLERS = ["", "Bearer first-caller-0123456789", "Bearer other-caller-9876543210"]

CONFIG = """
    upstream-ca = {root}
    memory = 8M
    disk = 64M
    interval = 0
    [api {name}]
    url = {gated}
    interval = 100ms
    quota = 8 per 1s
    [api open]
    url = {plain}
    [rule jobs]
    api = open
    match = /job/*
    poll-while = status 202
    poll-every = 20ms
"""


def content(port, target, caller):
    """Differs for each origin, URL and caller, and holds no credential."""
    chance = random.Random(f"{port} {target} {caller}")
    return chance.randbytes(chance.choice(SIZES))


def serve_content(arrival):
    caller = arrival.headers.get("Authorization", "")
    body = content(arrival.socket.getsockname()[1], arrival.target, caller)
    headers = {"Cache-Control": f"public, max-age={1 + len(arrival.target) % 3 * 4}",
               "ETag": f'W/"{CALLERS.index(caller)}"'}
    if arrival.headers["If-None-Match"] == headers["ETag"]:
        return Reply(status=304, headers=headers)
    if "gzip" in arrival.headers.get("Accept-Encoding", "") and len(body) == 3000:
        return Reply(gzip.compress(body), headers=headers | {"Content-Encoding": "gzip"})
    return Reply(body, headers=headers)


class Traffic:
    """Each public method is one kind of client, and does one thing."""

    def __init__(self, make_origin, authority, start_weir):
        self.plain, self.gated = make_origin("127.0.0.1"), make_origin("127.0.0.2")
        self.secure = make_origin("127.0.0.3", tls=True)
        self.asked = collections.Counter()
        for origin in (self.plain, self.gated, self.secure):
            origin.on("/*", serve_content)
        self.plain.on("/job/*", self._serve_job)
        self.settings = dict(root=authority.pem, plain=self.plain.base, gated=self.gated.base)
        self.weir = start_weir(CONFIG.format(name="gated", **self.settings))

    def _serve_job(self, arrival):
        self.asked[arrival.target] += 1
        return Reply(status=202) if self.asked[arrival.target] < 3 else serve_content(arrival)

    def _check(self, chance, origin, target, prefix=""):
        caller, zipped = chance.choice(CALLERS), chance.random() < 0.5
        headers = {"Authorization": caller, "Accept-Encoding": "gzip" * zipped, **PATIENT}
        answer = self.weir.get(prefix + origin.url(target), {n: v for n, v in headers.items() if v})
        assert answer.status == 200, answer
        unzip = zipped and answer.headers["Content-Encoding"] == "gzip"
        body = gzip.decompress(answer.body) if unzip else answer.body
        is_right = body == content(origin.port, target, caller)
        assert is_right, (target, caller, answer)
        return answer

    def hit(self, chance):
        self._check(chance, self.plain, f"/popular/{chance.randrange(20)}")

    def miss(self, chance):
        self._check(chance, self.plain, f"/rare/{chance.randrange(5000)}", chance.choice(["", "/"]))

    def https(self, chance):
        self._check(chance, self.secure, f"/popular/{chance.randrange(50)}",
                    chance.choice(["", "/"]))

    def queue(self, chance):
        self._check(chance, self.gated, f"/rare/{chance.randrange(5000)}")

    def poll(self, chance):
        answer = self._check(chance, self.plain, f"/job/{chance.getrandbits(64)}")
        assert answer.headers["Weir-Tries"] == "3"

    def hang_up(self, chance):
        origin = chance.choice([self.plain, self.plain, self.secure, self.gated])
        with self.weir.send(origin.url(f"/popular/{chance.randrange(200)}")) as client:
            if origin is not self.gated and chance.random() < 0.5:
                client.socket.recv(100)

    def purge(self, chance):
        self.weir.run("purge", self.plain.url(f"/popular/{chance.randrange(10)}*"), status=None)

    def reload(self, chance):
        self.weir.reload(CONFIG.format(name=f"gated{chance.randrange(3)}", **self.settings))


def heap_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024


def descriptors(pid, kind=""):
    count = 0
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(path).startswith(kind)
    return count


def test_soak(make_origin, authority, start_weir, monkeypatch):
    # By default AddressSanitizer holds back 256 MB of freed memory, which would hide a leak.
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=8")
    traffic = Traffic(make_origin, authority, start_weir)
    pid, samples = traffic.weir.process.pid, []
    idle_sockets = descriptors(pid, "socket:")
    ended, deadline = threading.Event(), now() + SECONDS

    def sample(_):
        samples.append((heap_megabytes(pid), descriptors(pid)))

    def repeat(numbered_client):
        seed, (action, pause) = numbered_client
        chance, count = random.Random(seed), 0
        try:
            while count == 0 or now() < deadline and not ended.wait(chance.uniform(0, 2 * pause)):
                action(chance)
                count += 1
        finally:
            ended.set()
        return action.__name__, count

    counts = in_parallel(repeat, enumerate([
        (traffic.hit, 0.03), (traffic.hit, 0.03), (traffic.miss, 0.08), (traffic.https, 0.15),
        (traffic.queue, 0.2), (traffic.queue, 0.2), (traffic.poll, 0.4), (traffic.hang_up, 0.2),
        (traffic.purge, 2), (traffic.reload, 3), (sample, 0.5)]))

    quarter = max(len(samples) // 4, 1)
    quarters = [[statistics.median(column) for column in zip(*samples[n * quarter:][:quarter])]
                for n in range(4)]
    print(counts, traffic.weir.status()["counters"], "MB and descriptors by quarter:", quarters)
    assert_spaced(traffic.gated, 0.1)
    assert_within_quota(traffic.gated, 8, 1)
    assert set(traffic.asked.values()) == {3}
    assert "damaged" not in traffic.weir.log
    for origin in (traffic.plain, traffic.gated, traffic.secure):
        origin.close()
    # libcurl may keep a few dead connections in its pool until it is next used.
    wait_until(lambda: descriptors(pid, "socket:") < idle_sockets + 12, "sockets to be closed")
    if LONG:
        assert quarters[3][0] < quarters[1][0] * 1.1
        assert quarters[3][1] < quarters[1][1] + 10
