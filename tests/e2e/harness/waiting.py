"""Ordering without sleeps: tests wait for a fact, never for a length of time."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

LONG = bool(os.environ.get("WEIR_LONG"))  # run the long form of each test that has one
PATIENCE = 180 if LONG else 60  # seconds; only a failing test waits this long


def now():
    """Seconds on the clock that weir's gates use."""
    return time.clock_gettime(time.CLOCK_MONOTONIC_RAW)


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Returns the first true value of condition()."""
    deadline = now() + timeout
    pause = 0.002
    while not (value := condition()):
        assert now() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def in_parallel(function, items):
    """Calls function(item) for all items at once, and returns the results in order."""
    items = list(items)
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))
