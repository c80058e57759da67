"""Several instances with one cache, on a real PostgreSQL."""

import os
import random
import signal
import threading
from email.utils import formatdate

import pytest

from harness import Reply, in_parallel, now, wait_until
from harness.machine import FalseClock
from harness.postgres import PASSWORD

CONFIG = "interval = 0\nfresh = 1h"


@pytest.fixture
def start_fleet(postgres, make_weir):
    """start_fleet(count) starts that many together; `hours` sets their wall clocks off."""
    def start(count, config=CONFIG, hours=()):
        fleet = [make_weir(f"database = {postgres.url}\n{config}") for _ in range(count)]
        for weir, offset in zip(fleet, hours):
            clock = FalseClock(weir.folder)
            clock.offset(offset * 3600)
            weir.env |= clock.env
        return in_parallel(lambda weir: weir.start(), fleet)

    return start


def has_copy(weir, url):
    return weir.get(url, {"Cache-Control": "only-if-cached"}).status == 200


def test_one_url_asked_of_three_is_fetched_once(origin, start_fleet):
    origin.on("*", lambda arrival: Reply(arrival.target, delay=0.05))
    fleet = start_fleet(3, hours=[0, 5, -7])
    for number in range(10):
        url = origin.url(f"/{number}")
        responses = in_parallel(lambda weir: weir.get(url), fleet * 3)
        assert {response.text for response in responses} == {f"/{number}"}
    assert origin.count() == 10
    for weir in fleet:
        assert 3500 < int(weir.get(origin.url("/0")).cache["ttl"]) <= 3600


def test_a_refresh_by_one_serves_the_others(origin, start_fleet):
    origin.on("*", Reply("old", headers={"Cache-Control": "max-age=1", "ETag": '"1"'}),
              Reply(status=304, headers={"Cache-Control": "max-age=3600", "Date": formatdate()}))
    first, second = start_fleet(2, "interval = 0")
    first.get(origin.url())
    wait_until(lambda: not has_copy(second, origin.url()) and not has_copy(first, origin.url()))
    assert second.get(origin.url()).text == "old"
    assert first.get(origin.url()).hit
    assert origin.count() == 2


def test_bodies_are_shared_whole_and_show_no_key(origin, postgres, start_fleet):
    key = "planted-key"
    bodies = {"/empty": b"", "/small": key.encode(),
              "/large": random.Random(0).randbytes(5 << 19) + key.encode()}
    origin.on("*", lambda arrival: Reply(bodies[arrival.path]))
    first, second = start_fleet(2)
    for weir in first, second:
        for path, body in bodies.items():
            assert weir.get(origin.url(f"{path}?apikey={key}")).body == body
    assert origin.count() == 3
    first.run("purge", origin.url(f"/nothing*?apikey={key}"))
    everything = postgres.sql("SELECT c::text FROM weir_copies c UNION ALL SELECT p::text FROM "
                              "weir_pieces p UNION ALL SELECT r::text FROM weir_removals r")
    assert b"/small".hex() in everything and key.encode().hex() not in everything
    assert not second.get(origin.url("/small?apikey=another")).hit


def test_a_damaged_shared_copy_is_not_served(origin, postgres, start_fleet):
    first, second = start_fleet(2)
    first.get(origin.url())
    postgres.sql("UPDATE weir_pieces SET bytes = set_byte(bytes, 0, 0)")
    assert second.get(origin.url()).text == "answer 2 to /"


def test_removals_reach_every_instance_even_one_that_was_down(origin, start_fleet):
    first, second, absent = start_fleet(3)
    posted, purged, kept = urls = [origin.url(path) for path in ("/posted", "/purged", "/kept")]
    for url in urls:
        for weir in first, second, absent:
            weir.get(url)
    absent.stop()
    first.request("POST", posted, body="news")
    assert not has_copy(first, posted)
    assert first.run("purge", "/purg*").stdout == "purged 1 copy\n"
    wait_until(lambda: not has_copy(second, purged))
    for weir in first, second, absent.start():
        assert [has_copy(weir, url) for url in urls] == [False, False, True]


def test_an_instance_that_missed_too_much_drops_its_copies(origin, postgres, start_fleet):
    first, absent = start_fleet(2)
    absent.get(origin.url("/purged"))
    absent.stop()
    first.run("purge", origin.url("/purged"))
    first.run("purge", origin.url("/other"))
    postgres.sql("DELETE FROM weir_removals WHERE number = 1")
    assert not has_copy(absent.start(), origin.url("/purged"))


def test_an_answer_that_a_write_elsewhere_overtook_is_not_kept(origin, postgres, start_fleet):
    release = threading.Event()
    origin.on("*", Reply("old", after=release), Reply("written"), Reply("new"))
    reader, writer = start_fleet(2)
    with reader.send(origin.url()) as slow:
        origin.wait_for(1)
        writer.request("POST", origin.url(), body="news")
        wait_until(lambda: postgres.sql("SELECT count(*) FROM weir_removals") == "1")
        release.set()
        assert slow.response().text == "old"
    wait_until(lambda: not has_copy(reader, origin.url()))
    assert writer.get(origin.url()).text == "new"


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_another_takes_over_the_fetch_of_an_instance_that_is_gone(origin, start_fleet, fate):
    origin.on("*", lambda arrival: arrival.pause(), Reply("second try"))
    holder, other = start_fleet(2)
    with holder.send(origin.url()):
        origin.wait_for(1)
        with other.send(origin.url()) as waiting:
            os.kill(holder.process.pid, fate)
            try:
                assert waiting.response().text == "second try"
            finally:
                holder.kill()


def test_answers_that_cannot_be_stored_starve_no_instance(origin, start_fleet):
    origin.on("*", Reply("live", headers={"Cache-Control": "no-store"}, delay=0.01))
    fleet = start_fleet(3, "interval = 0")
    url = origin.url()
    statuses = in_parallel(lambda weir: [weir.get(url).status for _ in range(5)], fleet * 3)
    assert statuses == [[200] * 5] * 9


@pytest.mark.parametrize("trouble", ["stop", "freeze"])
def test_hits_go_on_without_the_database_until_it_is_back(origin, postgres, start_fleet, trouble):
    first, second = start_fleet(2, "interval = 1ms\nfresh = 1h")
    first.get(origin.url("/known"))
    getattr(postgres, trouble)()

    assert first.get(origin.url("/known")).hit
    began = now()
    refused = first.get(origin.url("/new"))
    assert (refused.status, "database" in refused.text) == (503, True)
    assert now() - began < 20  # it did not sit out `wait`
    assert "database" in first.run("purge", "/nothing*", status=1).stderr
    assert origin.count() == 1

    postgres.start() if trouble == "stop" else postgres.thaw()
    first.wait_for_log("cache: shared through the database again")
    wait_until(lambda: first.get(origin.url("/new")).status == 200)
    wait_until(lambda: has_copy(second, origin.url("/new")))
    assert origin.count() == 2
    assert PASSWORD not in first.log + refused.text


def test_an_instance_that_starts_alone_joins_later(origin, postgres, start_fleet):
    first, = start_fleet(1)
    first.get(origin.url())
    postgres.stop()
    late, = start_fleet(1)
    postgres.start()
    wait_until(lambda: has_copy(late, origin.url()))
    assert origin.count() == 1


def test_the_shared_copies_keep_to_the_bound_and_spare_the_costly(origin, make_origin, postgres,
                                                                  start_fleet):
    scarce = make_origin()
    origin.on("*", Reply(bytes(100000)))
    first, second = start_fleet(
        2, f"{CONFIG}\ndisk = 1M\n[api scarce]\nurl = {scarce.base}\ninterval = 1h")
    first.get(scarce.url())
    for number in range(30):
        first.get(origin.url(f"/{number}"))
    total = "SELECT sum(length(bytes)) FROM weir_pieces"
    wait_until(lambda: 800000 < int(postgres.sql(total)) < 1 << 20)
    assert second.get(scarce.url()).hit


def test_a_newer_schema_is_refused(postgres, start_fleet):
    weir, = start_fleet(1)
    weir.stop()
    postgres.sql("UPDATE weir_formats SET version = 99 WHERE component = 'cache'")
    assert "upgrade weir" in weir.run("serve", status=1).stderr


@pytest.mark.parametrize("password", ["se/cret", "se@cret", "se%cret"])
def test_a_malformed_url_is_refused_without_being_quoted(postgres, make_weir, password):
    weir = make_weir(f"database = {postgres.url.replace(PASSWORD, password)}")
    message = weir.run("serve", status=1).stderr
    assert "%40" in message and "cret" not in message
