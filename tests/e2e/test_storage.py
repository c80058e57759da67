"""Stored copies: through crashes and damage, within their bounds, and with no credential shown."""

import gzip
import hashlib
import random
import re
import threading
from pathlib import Path

import pytest

from harness import LONG, Reply, in_parallel, wait_until

MB = 1 << 20
FRESH = {"Cache-Control": "max-age=3600"}
HUGE = (1024 if LONG else 96) * MB


def body_for(target):
    """Different for each target, and as long as its last number says."""
    return random.Random(target).randbytes(int(target.rpartition("/")[2]))


def serve_bodies(origin):
    origin.on("*", lambda arrival: Reply(body_for(arrival.target), headers=FRESH))


def fetch(weir, origin, target):
    response = weir.get(origin.url(target))
    assert (response.status, response.body == body_for(target)) == (200, True)
    return response


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("gate", ["interval = 1h", "interval = 0\nquota = 100 per day"])
def test_a_scarce_answer_is_a_hit_after_an_immediate_crash(make_origin, start_weir, gate):
    weir = start_weir(gate)
    for number, size in enumerate([0, 1000, 3 * MB] * (20 if LONG else 1)):
        origin = make_origin(f"127.0.1.{number + 1}")  # a crash may leave the last gate shut
        serve_bodies(origin)
        with weir.send(origin.url(f"/{size}")) as connection:
            assert connection.response().status == 200
            weir.kill()
        assert fetch(weir.start(), origin, f"/{size}").hit
        assert origin.count() == 1


def test_a_streamed_answer_ends_only_once_it_is_stored(origin, start_weir):
    origin.on("*", Reply("3\r\none\r\n0\r\n\r\n", headers={"Transfer-Encoding": "chunked"}))
    weir = start_weir("interval = 1h")
    assert weir.get(origin.url()).text == "one"
    response = weir.restart(crash=True).get(origin.url())
    assert (response.hit, response.text) == (True, "one")


def scribble(path):
    generator = random.Random(path.name)
    with path.open("r+b") as file:
        for _ in range(path.stat().st_size and 50):
            file.seek(generator.randrange(path.stat().st_size))
            file.write(generator.randbytes(8))


DAMAGE = {
    "scribbled": scribble,
    "overwritten": lambda path: path.write_bytes(random.Random(1).randbytes(path.stat().st_size)),
    "halved": lambda path: path.write_bytes(path.read_bytes()[:path.stat().st_size // 2]),
    "deleted": Path.unlink,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_before_or_during_a_run_costs_only_copies(origin, make_origin, start_weir, damage):
    def spoil():
        for path in [*weir.state.glob("cache.db*"), *weir.state.glob("bodies/*")]:
            DAMAGE[damage](path)

    serve_bodies(origin)
    scarce = make_origin()
    weir = start_weir(
        f"interval = 0\nmemory = 1M\n[api scarce]\nurl = {scarce.base}\ninterval = 1h")
    weir.get(scarce.url("/spent"))
    targets = [f"/{n}/{size}" for n, size in enumerate([2 * MB, *[500, 150000] * 10])]
    for step in [weir.restart, spoil, lambda: (weir.kill(), spoil(), weir.start()), weir.restart]:
        for target in targets:
            fetch(weir, origin, target)
        step()
    fetch(weir, origin, "/afterwards/10")
    assert fetch(weir.restart(), origin, "/afterwards/10").hit
    assert weir.get(scarce.url("/other")).status == 429
    assert scarce.count() == 1


def test_no_file_shows_an_echoed_key_and_the_copy_is_still_a_hit(origin, start_weir):
    key = "planted-key"
    padding = "." * (2 * MB)
    replies = {
        "/body": Reply(f"you sent {key}"),
        "/field": Reply("see there", headers={"Link": f"</next?apikey={key}>; rel=next"}),
        "/large": Reply(padding + key),
        "/gzip": Reply(gzip.compress(key.encode(), 0), headers={"Content-Encoding": "gzip"}),
    }
    for path, reply in replies.items():
        origin.on(path, reply)
    weir = start_weir("interval = 1ms\nfresh = 1h")
    for crash in True, False:
        for path, reply in replies.items():
            response = weir.get(origin.url(f"{path}?apikey={key}"), {"Accept-Encoding": "gzip"})
            assert response.body == reply.body
        assert not [path for path in files_in(weir.state) if key.encode() in path.read_bytes()]
        weir.restart(crash)
    assert origin.count() == len(replies)


def test_a_body_in_transit_shows_no_key_on_disk(origin, start_weir):
    def unnamed_files():
        links = Path(f"/proc/{weir.process.pid}/fd").iterdir()
        return [link for link in links
                if re.match(f"{weir.state}/.*deleted", str(link.resolve()))
                and link.stat().st_size >= len(body)]

    def stall(arrival):
        arrival.send(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body) + 1}\r\n\r\n{body}")
        arrival.pause()

    body = "planted-key " * 200000
    origin.on("*", stall)
    weir = start_weir()
    with weir.send(origin.url(), headers={"X-Api-Key": "planted-key"}):
        assert b"planted-key" not in wait_until(unnamed_files)[0].read_bytes()


@pytest.mark.parametrize("sizes", [[2000, 30000, 200000], [2000, 100000, 3 * MB // 2]])
def test_ten_times_the_bound_leaves_the_folder_within_it(origin, start_weir, sizes):
    def write(client):
        for number in range(10 * disk // sum(sizes) // 4 + 1):
            for size in sizes:
                with weir.send(origin.url(f"/{client}/{number}/{size}")) as connection:
                    assert len(connection.response().body) == size

    disk = (128 if LONG else 6) * MB
    origin.on("*", lambda arrival: Reply(bytes(int(arrival.path.split("/")[-1])), headers=FRESH))
    weir = start_weir(f"interval = 0\ndisk = {disk // MB}M")
    in_parallel(write, range(4))
    wait_until(lambda: disk / 2 < folder_size(weir.state) < disk * 1.1, "the folder to settle")


def folder_size(folder):
    try:
        return sum(path.stat().st_size for path in files_in(folder))
    except FileNotFoundError:
        return folder_size(folder)


def peak_memory(weir):
    status = Path(f"/proc/{weir.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


@pytest.fixture
def measured_weir(origin, make_weir):
    """With a copy of /small, and none of the memory that a sanitizer holds back."""
    weir = make_weir("interval = 1ms\nconcurrency = 1\nfresh = 1h")
    weir.env["ASAN_OPTIONS"] += ":quarantine_size_mb=1"
    weir.start().get(origin.url("/small"))
    before = peak_memory(weir)
    yield weir
    print("extra memory:", (peak_memory(weir) - before) // MB, "MB")
    assert peak_memory(weir) - before < 64 * MB


def test_a_huge_download_waits_for_no_slow_client(origin, measured_weir):
    piece = random.Random(0).randbytes(MB)
    sent = threading.Event()

    def stream(arrival):
        arrival.send(f"HTTP/1.1 200 OK\r\nContent-Length: {HUGE}\r\n\r\n")
        for _ in range(HUGE // MB):
            arrival.send(piece)
        sent.set()

    origin.on("/huge", stream)
    with measured_weir.send(origin.url("/huge")) as connection, connection.begin() as answer:
        assert answer.read(MB) == piece
        wait_until(lambda: measured_weir.get(origin.url("/small")).hit and sent.is_set())
        assert measured_weir.get(origin.url("/next")).status == 200
        assert sum(answer.read(MB) == piece for _ in range(HUGE // MB - 1)) == HUGE // MB - 1


def test_a_huge_upload_holds_no_gate_while_it_trickles_in(origin, measured_weir):
    piece = random.Random(0).randbytes(MB)
    expected = hashlib.sha256()
    origin.on("/upload", lambda arrival: Reply(hashlib.sha256(arrival.body).hexdigest()))
    with measured_weir.send(origin.url("/upload"), "PUT", {"Content-Length": HUGE}) as connection:
        for number in range(HUGE // MB):
            if number % 32 == 1:
                assert measured_weir.get(origin.url("/small")).hit
                assert measured_weir.get(origin.url(f"/other{number}")).status == 200
            connection.send_raw(piece)
            expected.update(piece)
        assert connection.response().text == expected.hexdigest()


def test_purge_by_url_pattern_and_api(origin, make_origin, start_weir):
    def purge(what):
        printed = weir.run("purge", what).stdout
        return printed, [name for name, url in urls.items() if not weir.get(url).hit]

    other = make_origin()
    weir = start_weir(f"interval = 1ms\nfresh = 1h\n[api other]\nurl = {other.base}")
    urls = {
        "mine": origin.url("/v1/quote?symbol=A&apikey=mine"),
        "yours": origin.url("/v1/quote?symbol=A&apikey=yours"),
        "profile": origin.url("/v1/profile"),
        "other": other.url("/v1/quote"),
    }
    for url in urls.values():
        weir.get(url)
    assert purge(origin.url("/v1/quote?apikey=mine&symbol=A")) == ("purged 1 copy\n", ["mine"])
    assert purge(f"{origin.address}/v1/q*") == ("purged 2 copies\n", ["mine", "yours"])
    assert purge("other") == ("purged 1 copy\n", ["other"])
    assert purge("--all") == ("purged 4 copies\n", list(urls))

    weir.stop()
    assert weir.run("purge", "*/profile").stdout == "purged 1 copy\n"
    weir.start()
    assert purge("/nothing*") == ("purged 0 copies\n", ["profile"])


def test_a_full_disk_costs_only_new_copies(origin, make_weir, mounts):
    serve_bodies(origin)
    weir = make_weir("interval = 0", wrapper=mounts.wrapper)
    weir.state.mkdir()
    mounts.mount("-t", "tmpfs", "-o", "size=3m,mode=700", "tmpfs", weir.state)
    fetch(weir.start(), origin, "/early/1000")
    weir.restart()
    targets = [f"/{number}/300000" for number in range(20)]
    for target in targets:
        fetch(weir, origin, target)
    weir.wait_for_log("full; new copies are kept in memory only")
    assert all(fetch(weir, origin, target).hit for target in targets)
    assert fetch(weir.restart(crash=True), origin, "/early/1000").hit

    mounts.mount("--options-mode=ignore", "-o", "remount,size=30m", weir.state)
    fetch(weir, origin, "/late/1000")
    assert fetch(weir.restart(), origin, "/late/1000").hit
