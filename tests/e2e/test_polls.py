"""One client request runs a whole poll: held, or by way of a 202 and /_weir/polls/ID."""

import gzip
import os
import random
import threading
import time
from urllib.parse import urlsplit

import pytest

from harness import Reply, in_parallel, wait_until

QUICK = "interval = 0\npoll-while = status 202\npoll-every = 10ms\n"
SLOW = "interval = 0\npoll-while = status 202\npoll-every = 1h\n"
AT_ONCE = {"Weir-Wait": "0"}
NOT_YET = Reply("not yet", 202)


def accepted(location):
    return Reply("accepted", 202, {"Location": location})


def start(weir, url, method="GET", headers=None, body=None):
    """Starts or joins a poll without waiting for it, and returns its path."""
    response = weir.request(method, url, AT_ONCE | (headers or {}), body)
    assert response.status == 202 and int(response.headers["Retry-After"]) >= 1
    return urlsplit(response.headers["Location"]).path


def reaches(weir, path, *states):
    def look():
        page = weir.get(path).json()
        return page if page["state"] in states else None
    return wait_until(look, f"the poll to be one of {states}")


def translator(origin):
    """POST gives 202 and a Location, which answers 202 three times and then the translation."""
    def submit(arrival):
        job = f"/jobs/{arrival.number}"
        origin.on(job, NOT_YET, NOT_YET, NOT_YET, Reply(arrival.body.upper()))
        return accepted(job)
    origin.on("/translate", submit)
    return f"""
        [api words]
        url = {origin.base}
        interval = 20ms
        [rule translate]
        api = words
        match = /translate
        poll-while = status 202
        poll-every = 10ms
        """


def test_one_curl_command_gets_a_translation(origin, start_weir):
    weir = start_weir(translator(origin))
    response = weir.curl("-d", "good morning", origin.url("/translate"))
    assert (response.status, response.text) == (200, "GOOD MORNING")
    assert response.headers["Weir-Tries"] == "5"
    assert [arrival.method for arrival in origin.arrivals] == ["POST"] + ["GET"] * 4
    assert all("Content-Type" not in arrival.headers for arrival in origin.arrivals[1:])
    assert min(origin.gaps()) >= 0.02
    assert weir.status()["polls"] == []


def test_callers_documents_never_mix(origin, start_weir):
    weir = start_weir(translator(origin))
    callers = [("one", "a"), ("two", "a"), ("one", "b")]
    answers = in_parallel(lambda caller: weir.request(
        "POST", origin.url("/translate"), {"Authorization": caller[1]}, caller[0]), callers)
    assert [answer.text for answer in answers] == ["ONE", "TWO", "ONE"]
    assert origin.count("/translate") == 3


def test_result_of_a_cached_post_is_a_hit(origin, start_weir):
    weir = start_weir(translator(origin) + "methods = POST\nfresh = 1h")
    answers = [weir.request("POST", origin.url("/translate"), body=text) for text in "aab"]
    assert [(answer.text, answer.hit) for answer in answers] == [
        ("A", False), ("A", True), ("B", False)]
    assert origin.count("/translate") == 2


def test_get_is_repeated_and_only_its_result_is_stored(origin, start_weir):
    weir = start_weir(QUICK + "fresh = 1h")
    origin.on("/stats", NOT_YET, accepted("/elsewhere"), Reply("ready"))
    first, second = weir.get(origin.url("/stats")), weir.get(origin.url("/stats"))
    assert (first.text, first.headers["Weir-Tries"]) == ("ready", "3")
    assert (second.text, second.hit) == ("ready", True)
    assert origin.count() == origin.count("/stats") == 3


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_job_that_says_running_in_a_200(origin, start_weir, method):
    weir = start_weir("""
        interval = 0
        fresh = 1h
        poll-while = json /status = "running"
        poll-until = json /status = "done"
        poll-every = 10ms
        """)
    zipped = Reply(gzip.compress(b'{"status": "running"}'), 200,
                   {"Content-Encoding": "gzip", "Location": "/job"})
    origin.on("/job", zipped, zipped, Reply(json={"status": "done"}))
    response = weir.request(method, origin.url("/job"))
    assert (response.json(), response.headers["Weir-Tries"]) == ({"status": "done"}, "3")


def test_any_other_status_fails_the_poll(origin, start_weir):
    weir = start_weir(QUICK)
    origin.on("/held", NOT_YET, Reply("no such job", 404))
    response = weir.get(origin.url("/held"))
    assert (response.status, response.text) == (404, "no such job")

    origin.on("/left", NOT_YET, Reply("broken", 500))
    page = reaches(weir, start(weir, origin.url("/left")), "failed")
    result = weir.get(page["result"])
    assert page["tries"] == 2 and "500" in page["error"]
    assert (result.status, result.text, origin.count()) == (500, "broken", 4)


def test_limit_of_ten_means_ten_requests(origin, start_weir):
    weir = start_weir(QUICK + "poll-limit = 10")
    origin.on("/submit", accepted("/job"))
    origin.on("/job", NOT_YET)
    response = weir.request("POST", origin.url("/submit"), body="x")
    assert (response.status, response.headers["Weir-Tries"]) == (504, "10")
    assert "poll-limit" in response.json()["detail"]
    assert origin.url("/job") in response.headers["Link"]
    assert origin.count() == 10


def test_pause_is_poll_every_or_a_longer_retry_after(origin, start_weir):
    weir = start_weir("interval = 0\npoll-while = status 202\npoll-every = 100ms")
    origin.on("/job", NOT_YET, Reply("", 202, {"Retry-After": "1"}), Reply("ready"))
    assert weir.get(origin.url("/job")).text == "ready"
    assert origin.gaps()[0] >= 0.1 and origin.gaps()[1] >= 1


def test_job_is_not_given_up_for_a_lost_connection(origin, start_weir):
    weir = start_weir(QUICK)
    origin.on("/submit", accepted("/job"))
    origin.on("/job", lambda arrival: arrival.reset(), Reply("ready"))
    assert weir.request("POST", origin.url("/submit"), body="x").text == "ready"

    origin.on("/submit", lambda arrival: arrival.reset())
    assert weir.request("POST", origin.url("/submit"), body="y").status == 502
    assert origin.count("/submit") == 2


def test_request_that_never_left_is_no_try(origin, start_weir):
    weir = start_weir(QUICK)
    origin.close()
    page = reaches(weir, start(weir, origin.url("/submit"), "POST", body="x"), "failed")
    assert page["tries"] == 0 and "Nothing was sent" in page["error"]


def test_post_that_points_nowhere_or_elsewhere_is_passed_on(origin, make_origin, start_weir):
    weir, stranger = start_weir(QUICK), make_origin("127.0.0.2")
    origin.on("/submit", NOT_YET, accepted(stranger.url("/job")))
    assert weir.request("POST", origin.url("/submit")).text == "not yet"
    response = weir.request("POST", origin.url("/submit"), {"Authorization": "Bearer abcdef"})
    assert (response.status, response.headers["Location"]) == (202, stranger.url("/job"))
    assert (origin.count(), stranger.count()) == (2, 0)


def test_hundred_clients_share_one_series(origin, start_weir):
    weir, all_joined = start_weir(QUICK), threading.Event()
    origin.on("/submit", Reply("", 202, {"Location": "/job"}, after=all_joined))
    origin.on("/job", NOT_YET, Reply("ready", headers={"Set-Cookie": "a=b"}))
    clients = [weir.send(origin.url("/submit"), "POST", body="x") for _ in range(100)]
    wait_until(lambda: [poll["clients"] for poll in weir.status()["polls"]] == [100])
    all_joined.set()
    answers = [client.response() for client in clients]
    assert {answer.text for answer in answers} == {"ready"}
    assert sum("Set-Cookie" in answer.headers for answer in answers) == 1
    assert origin.count() == 3


def test_each_client_gets_its_own_view_of_the_result(origin, start_weir):
    weir, joined = start_weir(QUICK), threading.Event()
    origin.on("/job", Reply("", 202, after=joined), Reply("0123456789"))
    ranged = weir.send(origin.url("/job"), headers={"Range": "bytes=2-3"})
    origin.wait_for(1)
    whole, head = weir.send(origin.url("/job")), weir.send(origin.url("/job"), "HEAD")
    wait_until(lambda: weir.status()["polls"][0]["clients"] == 3)
    joined.set()
    assert (ranged.response().text, whole.response().text) == ("23", "0123456789")
    assert head.response().headers["Content-Length"] == "10"


def test_202_form(origin, start_weir):
    weir, go_on, finish = start_weir(QUICK), threading.Event(), threading.Event()
    origin.on("/submit", Reply("", 202, {"Location": "/job"}, after=go_on))
    origin.on("/job", Reply("ready", 201, {"Content-Type": "text/x-job"}, after=finish))
    path = start(weir, origin.url("/submit"), "POST", body="x")
    assert weir.get(path).json()["state"] == "loading"
    go_on.set()
    assert "result" not in reaches(weir, path, "retrying")
    assert start(weir, origin.url("/submit"), "POST", body="x") == path
    assert weir.get(path + "/result").status == 202
    for page in ("/", "/_weir/status", "/_weir/metrics"):
        assert path.split("/")[-1] not in weir.get(page).text + weir.log

    finish.set()
    result = weir.get(reaches(weir, path, "done")["result"])
    assert (result.status, result.text, result.headers["Weir-Tries"]) == (201, "ready", "2")
    assert result.headers["Content-Type"] == "text/x-job"


def test_repeating_the_request_collects_the_result_once(origin, start_weir):
    weir = start_weir(QUICK)
    origin.on("/submit", accepted("/job"))
    origin.on("/job", Reply("first"), Reply("second"))
    path = start(weir, origin.url("/submit"), "POST", body="x")
    reaches(weir, path, "done")
    answers = [weir.request("POST", origin.url("/submit"), body="x").text for _ in range(2)]
    assert answers == ["first", "second"]
    assert weir.get(path + "/result").text == "first"


def test_result_had_as_a_hit_is_not_collected_when_stale(origin, start_weir):
    weir = start_weir(QUICK + "fresh = 1h")
    origin.on("/job", NOT_YET, Reply("old"), Reply("new"))
    reaches(weir, start(weir, origin.url("/job")), "done")
    assert weir.get(origin.url("/job")).hit
    weir.run("purge", origin.url("/job"))
    assert weir.get(origin.url("/job")).text == "new"


def test_result_is_kept_for_a_client_that_has_gone(origin, start_weir):
    weir, gone = start_weir(QUICK), threading.Event()
    origin.on("/submit", Reply("", 202, {"Location": "/job"}, after=gone))
    with weir.send(origin.url("/submit"), "POST", body="x"):
        origin.wait_for(1)
    wait_until(lambda: weir.status()["polls"][0]["clients"] == 0)
    gone.set()
    wait_until(lambda: weir.status()["polls"][0]["state"] == "done")
    assert weir.request("POST", origin.url("/submit"), body="x").text == "answer 2 to /job"


def test_unsent_poll_goes_with_its_client(origin, start_weir):
    weir = start_weir("interval = 1h\nwait = forever\npoll-while = status 202")
    weir.get(origin.url("/first"))
    with weir.send(origin.url("/submit"), "POST", body="x"):
        wait_until(lambda: weir.status()["polls"])
    wait_until(lambda: not weir.status()["polls"])


@pytest.mark.parametrize("way", ["DELETE", "number", "link", "url", "all"])
def test_nothing_is_sent_after_a_cancel(origin, start_weir, way):
    weir, cancelled = start_weir(QUICK), threading.Event()
    origin.on("/job", NOT_YET, Reply("", 202, after=cancelled))
    held = weir.send(origin.url("/job"))
    origin.wait_for(2)
    path = start(weir, origin.url("/job"))
    if way == "DELETE":
        assert weir.request("DELETE", path).json()["state"] == "cancelled"
    else:
        names = dict(number="1", link=weir.url(path), url=origin.url("/job"), all="--all")
        weir.run("cancel", names[way])
    assert held.response().status == 410
    cancelled.set()
    time.sleep(0.1)  # ten pauses
    weir.restart(crash=True)
    assert weir.get(path).json()["state"] == "cancelled"
    assert origin.count() == 2


def test_cancel_takes_a_try_out_of_the_queue(origin, start_weir):
    weir = start_weir("interval = 1h\npoll-while = status 202\npoll-every = 1ms")
    origin.on("/job", NOT_YET)
    path = start(weir, origin.url("/job"))
    wait_until(lambda: weir.get(path).json()["next"] > 3000)
    weir.request("DELETE", path)
    weir.reload("interval = 0")
    assert weir.get(origin.url("/other")).text == "answer 2 to /other"


def test_unknown_polls_and_methods(origin, start_weir):
    weir = start_weir(SLOW)
    origin.on("/job", NOT_YET)
    path = start(weir, origin.url("/job"))
    for wrong in ("/_weir/polls/", "/_weir/polls/1", "/_weir/polls/" + "0" * 32, path + "/x"):
        assert weir.get(wrong).status == 404
    assert weir.request("PUT", path).headers["Allow"] == "GET, HEAD, DELETE"
    assert weir.request("DELETE", path + "/result").status == 405


@pytest.mark.parametrize("in_flight", [False, True])
def test_crash_keeps_the_count_and_the_pause(origin, start_weir, in_flight):
    weir = start_weir("interval = 100ms\ntimeout = 1s\npoll-while = status 202\n"
                      "poll-every = 200ms\npoll-limit = 4")
    origin.on("/submit", accepted("/job"))
    origin.on("/job", (lambda arrival: arrival.pause()) if in_flight else NOT_YET, NOT_YET)
    path = start(weir, origin.url("/submit"), "POST", body="x")
    origin.wait_for(2)
    if not in_flight:
        wait_until(lambda: weir.get(path).json().get("next", 1) > 0)
    weir.restart(crash=True)
    origin.wait_for(4)  # with no client asking
    assert reaches(weir, path, "failed")["tries"] == 4
    assert (origin.count("/submit"), origin.count()) == (1, 4)
    assert min(origin.gaps()) >= 0.2


def test_random_crashes_never_repeat_a_post_or_lose_count(origin, start_weir):
    weir, chance, paths = start_weir(QUICK + "poll-limit = 6"), random.Random(1), {}
    origin.on("/submit", lambda arrival: accepted(f"/job/{arrival.body.decode()}"))
    origin.on("/job/*", lambda arrival: NOT_YET if arrival.number % 3 else Reply(arrival.path))
    for crash in range(60 if os.environ.get("WEIR_LONG") else 5):
        for name, headers in [(f"{crash}a", {}), (f"{crash}b", {"X-Key": "abcdef"})]:
            paths[name] = start(weir, origin.url("/submit"), "POST", headers, name)
        time.sleep(chance.uniform(0, 0.04))
        weir.restart(crash=True)
    for name, path in paths.items():
        page = reaches(weir, path, "done", "failed")
        posts = sum(arrival.body == name.encode() for arrival in origin.arrivals)
        assert posts <= 1 and posts + origin.count(f"/job/{name}") <= page["tries"] <= 6
        assert page["state"] == "failed" or weir.get(page["result"]).text == f"/job/{name}"


@pytest.mark.skipif(not os.environ.get("WEIR_LONG"), reason="starts 20,000 polls")
def test_limit_on_polls(origin, start_weir):
    weir = start_weir(SLOW)
    origin.on("*", NOT_YET)
    with weir.connect() as client:
        statuses = [client.request(origin.url(f"/{number}"), headers=AT_ONCE).status
                    for number in range(20001)]
    assert statuses == [202] * 20000 + [503]
    weir.run("cancel", "1")
    start(weir, origin.url("/another"))


def test_post_in_flight_at_a_crash_is_not_sent_again(origin, start_weir):
    weir = start_weir(QUICK)
    origin.on("/submit", lambda arrival: arrival.pause())
    path = start(weir, origin.url("/submit"), "POST", body="x")
    origin.wait_for(1)
    weir.restart(crash=True)
    assert "not sent again" in reaches(weir, path, "failed")["error"]
    assert weir.request("POST", origin.url("/submit"), body="x").status == 502
    assert origin.count() == 1


def test_post_in_flight_at_a_stop_keeps_its_job(origin, start_weir):
    weir, stopping = start_weir(QUICK), threading.Event()
    origin.on("/submit", Reply("", 202, {"Location": "/job"}, after=stopping))
    path = start(weir, origin.url("/submit"), "POST", body="x")
    origin.wait_for(1)
    weir.process.terminate()
    weir.wait_for_log("stopping|draining")
    stopping.set()
    weir.wait_for_exit()
    assert origin.count() == 1
    reaches(weir.start(), path, "done")
    assert [arrival.path for arrival in origin.arrivals] == ["/submit", "/job"]


def test_post_still_at_the_gate_survives_a_crash(origin, start_weir):
    weir = start_weir("interval = 1h\npoll-while = status 202")
    weir.get(origin.url("/first"))
    path = start(weir, origin.url("/submit"), "POST", {"Content-Type": "text/x"}, "the document")
    weir.configure(QUICK)
    reaches(weir.restart(crash=True), path, "done")
    assert [(a.body, a.headers["Content-Type"]) for a in origin.seen("/submit")] == [
        (b"the document", "text/x")]


@pytest.mark.parametrize("by", ["request", "link"])
def test_poll_with_credentials_resumes_when_its_client_asks(origin, start_weir, by):
    secrets = ["header-secret-1", "query-secret-2", "body-secret-3", "signed-secret-4"]
    url, headers = origin.url(f"/submit?apikey={secrets[1]}"), {"X-Api-Key": secrets[0]}
    weir, crashed = start_weir(QUICK), threading.Event()
    origin.on("/submit", accepted(f"/job?sig={secrets[3]}"))
    origin.on("/job", Reply(" ".join(secrets), after=crashed))
    path = start(weir, url, "POST", headers, secrets[2])

    def assert_no_secret_on_disk():
        poll_id = path.split("/")[-1]
        for file in filter(lambda file: file.is_file(), weir.state.rglob("*")):
            for secret in [*map(str.encode, [*secrets, poll_id]), bytes.fromhex(poll_id)]:
                assert secret not in file.read_bytes(), file

    origin.wait_for(2)
    weir.kill()
    crashed.set()
    assert_no_secret_on_disk()
    assert weir.start().status()["polls"][0]["dormant"]
    if by == "request":
        assert start(weir, url, "POST", headers, secrets[2]) == path
    reaches(weir, path, "done")
    weir.kill()
    assert_no_secret_on_disk()
    assert weir.start().request("POST", url, headers, secrets[2]).text == " ".join(secrets)
    assert [a.headers["X-Api-Key"] for a in origin.arrivals] == [secrets[0]] * 3
    assert not any(secret in weir.log for secret in secrets)


def test_unwritable_folder_does_not_stop_a_poll(origin, make_weir):
    weir = make_weir(QUICK)
    weir.state.mkdir(mode=0o700)
    (weir.state / "polls").touch()
    origin.on("/job", NOT_YET, Reply("ready"))
    assert weir.start().get(origin.url("/job")).text == "ready"
    assert weir.log.count("may not survive a restart") == 1
