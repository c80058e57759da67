"""Judging a gate by what the origin saw."""

from .waiting import now

AT_ONCE = {"Weir-Wait": "0"}
PATIENT = {"Weir-Wait": "600"}


def assert_spaced(origin, interval, path="*"):
    """However late the origin had counted each request, the next was not too soon."""
    gaps = origin.gaps(path)
    assert gaps and min(gaps) >= interval, gaps


def assert_within_quota(origin, count, window):
    times = sorted(arrival.time for arrival in origin.arrivals)
    spans = [last - first for first, last in zip(times, times[count:])]
    assert spans and min(spans) >= window, spans


def turned_away(response):
    """Returns the Retry-After of what must be weir's own 429."""
    assert response.status == 429 and "Proxy-Status" in response.headers, response
    return int(response.headers["Retry-After"])


def assert_shut_for(weir, url, seconds, since):
    """The gate opens `seconds` after some moment between `since` and now, plus weir's margin."""
    retry_after = turned_away(weir.get(url, AT_ONCE))
    assert seconds - (now() - since) <= retry_after <= seconds * 1.001 + 2
