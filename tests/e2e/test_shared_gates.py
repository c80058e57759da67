"""Several instances behind one set of gates, on a real PostgreSQL. The origin is the judge."""

import collections
import contextlib
import http.client
import itertools
import random
import shutil
import subprocess
import threading

import pytest

from harness import LONG, Reply, in_parallel, now, wait_until
from harness.machine import FalseClock
from harness.postgres import PASSWORD

PATIENT = {"Weir-Wait": "50"}
HASTY = {"Weir-Wait": "0"}


@pytest.fixture
def start_instance(postgres, make_weir):
    """start_instance(config, hours) starts one whose wall clock is that far off."""
    def start(config, hours=0):
        weir = make_weir(f"database = {postgres.url}\n{config}")
        if hours:
            clock = FalseClock(weir.folder)
            clock.offset(hours * 3600)
            weir.env |= clock.env
        return weir.start()

    return start


@contextlib.contextmanager
def load(origin, fleet, clients=2):
    """Keeps that many requests at each instance, for /INDEX/NUMBER, whatever becomes of it."""
    numbers, stopping = itertools.count(), threading.Event()

    def keep_asking(index):
        while not stopping.is_set():
            try:
                url = origin.url(f"/{index}/{next(numbers)}")
                served = fleet[index].get(url, {"Weir-Wait": "3"}).status == 200
            except (OSError, http.client.HTTPException):
                served = False
            stopping.wait(0 if served else 0.02)

    threads = [threading.Thread(target=keep_asking, args=(index,))
               for index in range(len(fleet)) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def assert_within(origin, count, seconds):
    times = sorted(arrival.time for arrival in origin.seen())
    assert len(times) > count
    assert min(b - a for a, b in zip(times, times[count:])) >= seconds


def ask_until_served(weir, origin, path):
    wait_until(lambda: weir.get(origin.url(path), PATIENT).status == 200, f"{path} to be served")


def test_limits_hold_while_one_instance_is_killed_in_mid_request(origin, start_instance):
    config = "interval = 20ms\nquota = 10 per 400ms\ntimeout = 400ms"
    fleet = in_parallel(lambda hours: start_instance(config, hours), [0, 5, -7])
    delays, doomed, in_flight = random.Random(1), threading.Event(), threading.Event()

    def answer(arrival):
        if arrival.path.startswith("/2/") and doomed.is_set():
            doomed.clear()
            in_flight.set()
            arrival.pause()
        return Reply(delay=delays.uniform(0, 0.01))

    origin.on("*", answer)
    with load(origin, fleet):
        for _ in range(50 if LONG else 4):
            origin.wait_for(origin.count() + 15)
            doomed.set()
            wait_until(in_flight.is_set, "a request from the third instance")
            in_flight.clear()
            fleet[2].restart(crash=True)
        origin.wait_for(origin.count("/2/*") + 2, "/2/*")
    assert_within(origin, 1, 0.02)
    assert_within(origin, 10, 0.4)
    assert not any("damaged" in weir.log for weir in fleet)


def test_instances_take_turns(origin, start_instance):
    fleet = in_parallel(lambda _: start_instance("interval = 30ms"), range(3))
    with load(origin, fleet, clients=3):
        origin.wait_for(60)
    shares = collections.Counter(arrival.path[1] for arrival in origin.seen()[:60])
    assert len(shares) == 3 and min(shares.values()) >= 8, shares
    assert min(origin.gaps()) >= 0.03


def test_a_quota_is_spent_once_between_them(origin, start_instance):
    config = "interval = 0\nquota = 7 per day"
    fleet = in_parallel(lambda _: start_instance(config), range(3))
    answers = in_parallel(lambda n: fleet[n % 3].get(origin.url(f"/{n}")), range(30))
    assert collections.Counter(answer.status for answer in answers) == {200: 7, 429: 23}
    assert start_instance(config, hours=48).get(origin.url("/late")).status == 429
    assert origin.count() == 7
    assert fleet[0].run("log").stdout.count("GET ") == 7


def test_concurrency_is_shared(origin, start_instance):
    first, second = (start_instance("interval = 0\nconcurrency = 1") for _ in range(2))
    release = threading.Event()
    origin.on("/slow", Reply(after=release))
    with first.send(origin.url("/slow")) as slow:
        origin.wait_for(1)
        with second.send(origin.url("/next")) as waiting:
            wait_until(lambda: second.waiting() == 1)
            release.set()
            assert slow.response().status == waiting.response().status == 200
    assert origin.gaps()[0] >= 0


def test_a_refusal_holds_all_and_a_release_frees_all(origin, start_instance):
    first, second = (start_instance("interval = 0") for _ in range(2))
    origin.on("/refused", Reply(status=429, headers={"Retry-After": "3600"}))
    assert first.get(origin.url("/refused")).status == 429
    assert int(second.get(origin.url("/held")).headers["Retry-After"]) > 3500
    assert origin.count() == 1
    second.run("release", origin.host)
    ask_until_served(first, origin, "/freed")


def test_the_stricter_limit_binds_until_its_instance_leaves(origin, start_instance):
    strict = start_instance("interval = 1h")
    assert strict.get(origin.url("/1")).status == 200
    lax = start_instance("interval = 10ms")
    answer = lax.get(origin.url("/2"))
    assert answer.status == 429 and "another instance" in answer.json()["detail"]
    lax.wait_for_log("instances disagree about .* interval = 1h")
    strict.stop()
    ask_until_served(lax, origin, "/3")


@pytest.mark.parametrize("trouble", ["stopped", "crashed", "frozen"])
def test_nothing_is_sent_without_the_database(origin, postgres, start_instance, trouble):
    weir = start_instance("interval = 10ms\nfresh = 1h")
    assert weir.get(origin.url("/kept")).status == 200
    if trouble == "frozen":
        postgres.freeze()
    else:
        postgres.stop(crash=trouble == "crashed")

    for number in range(2):
        began = now()
        answer = weir.get(origin.url(f"/miss/{number}"), PATIENT)
        assert answer.status == 503 and "database" in answer.json()["detail"]
        assert now() - began < 20  # far short of the wait that it asked for
    assert weir.get(origin.url("/kept")).hit
    assert origin.count() == 1

    (postgres.thaw if trouble == "frozen" else postgres.start)()
    ask_until_served(weir, origin, "/again")
    assert weir.run("log").stdout.count("GET ") == origin.count() == 2
    assert "damaged" not in weir.log and PASSWORD not in weir.log + answer.text


def test_an_end_that_the_database_missed_is_written_later(origin, postgres, start_instance):
    first, second = (start_instance("interval = 10ms\ntimeout = 1h") for _ in range(2))
    release = threading.Event()
    origin.on("/slow", Reply(after=release))
    with first.send(origin.url("/slow")) as slow:
        origin.wait_for(1)
        postgres.stop()
        release.set()
        assert slow.response().status == 200
    postgres.start()
    ask_until_served(second, origin, "/next")


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_a_restored_database_is_damage(origin, postgres, start_instance, running):
    config = "interval = 0\nquota = 2 per day"
    weir, backup = start_instance(config), postgres.folder / "backup"
    postgres.stop()
    subprocess.run(["cp", "-a", postgres.data, backup], check=True)
    postgres.start()
    for path in "/1", "/2":
        ask_until_served(weir, origin, path)

    if not running:
        weir.stop()
    postgres.stop()
    shutil.rmtree(postgres.data)
    backup.rename(postgres.data)
    postgres.start()
    if not running:
        weir.start()
    weir.wait_for_log("damaged ledger: the database's ledger")
    wait_until(lambda: "damage" in weir.run("log").stdout)
    for instance in weir, start_instance(config):
        answer = instance.get(origin.url("/3"), HASTY)
        assert answer.status == 429 and "damaged" in answer.json()["detail"]
    assert origin.count() == 2


def test_joining_and_leaving_a_fleet_forgets_no_send(origin, postgres, start_weir, start_instance):
    config = "interval = 0\nquota = 3 per day"
    member, newcomer = start_instance(config), start_weir(config)
    for number, weir in enumerate([member, newcomer]):
        assert weir.get(origin.url(f"/{number}")).status == 200

    newcomer.configure(f"database = {postgres.url}\n{config}")
    newcomer.restart(crash=True).restart()
    assert [member.get(origin.url(f"/more/{n}")).status for n in range(2)] == [200, 429]
    assert "damaged" not in newcomer.log

    newcomer.configure(config)
    assert newcomer.restart().get(origin.url("/alone")).status == 429
    assert "while `database` was set" in newcomer.log and origin.count() == 3
