"""Putting servers under load, and printing what it cost them."""

import json
import os
import statistics
import subprocess
from dataclasses import dataclass, field

from servers import LOAD_CORE, PROGRAMS, Origin, Server, pinned

ROUNDS = int(os.environ.get("ROUNDS") or 5)
ROUND_SECONDS = 1
CURL_FIELDS = "User-Agent: curl/8.0\r\nAccept: */*\r\n"


def request_head(target, host, fields=CURL_FIELDS):
    return f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{fields}\r\n"


def start_load(port, heads, **options):
    """The options are those of load.c."""
    flags = [f"--{name}" if value is True else f"--{name}={value}"
             for name, value in options.items() if value]
    return subprocess.Popen([*pinned(LOAD_CORE), PROGRAMS / "load", f"--port={port}", *flags,
                             *heads], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def finish_load(process):
    output, _ = process.communicate()
    assert process.returncode == 0, "the load stopped at a wrong answer"
    return json.loads(output)


@dataclass
class Case:
    """One row of a comparison: a server, the request that it gets, and its results."""

    server: Server
    origin: Origin
    urls: int = 200
    name: str = None
    head: str = None
    options: dict = field(default_factory=dict)
    rounds: list = field(default_factory=list)

    def __post_init__(self):
        self.name = self.name or self.server.name
        base = "" if self.origin.tls else self.origin.base
        self.head = self.head or request_head(base + "/v1/items/{n}", self.origin.address)

    def start(self, **options):
        tunnel = self.origin.tls and self.server.forwards and self.origin.address
        usual = dict(size=self.origin.size, urls=self.urls, tls=self.origin.tls, tunnel=tunnel)
        return start_load(self.server.port, [self.head], **usual | self.options | options)

    def warm(self, passes=3):
        """Some peers take a copy into memory only on its second or third use."""
        for _ in range(passes):
            finish_load(self.start(requests=self.urls, connections=8, reconnect=False))
        return self

    def run(self, **options):
        load = self.start(**dict(seconds=ROUND_SECONDS, settle=True) | options)
        load.stdout.readline()
        cpu = self.server.cpu_seconds()
        result = finish_load(load)  # which closes its input, and so lets it go
        result["cpu_us"] = (self.server.cpu_seconds() - cpu) * 1e6 / result["requests"]
        result["rate"] = result["requests"] / result["seconds"]
        self.rounds.append(result)
        return result

    def run_hits(self, **options):
        """The load checks the status and size of each answer; the origin, that all were hits."""
        fetched = self.origin.count()
        self.run(**options)
        assert self.origin.count() == fetched, f"{self.name} missed its cache"

    def median(self, figure):
        return statistics.median(result[figure] for result in self.rounds)


def compare_hits(title, cases, passes=3):
    """Servers take turns, round by round, so that the machine's drift falls on all alike."""
    for case in cases:
        case.warm(passes)
    for _ in range(ROUNDS):
        for case in cases:
            case.run_hits()
    print_comparison(title, cases)


def print_comparison(title, cases):
    print_table(
        title, ["Server", "CPU µs/request", "Times weir's", "Requests/s", "p99 ms", "Memory MB"],
        [[case.name, f"{case.median('cpu_us'):.2f}",
          f"{case.median('cpu_us') / cases[0].median('cpu_us'):.2f}",
          f"{case.median('rate'):,.0f}", f"{case.median('p99_us') / 1000:.2f}",
          f"{case.server.megabytes():.0f}"] for case in cases])


def print_table(title, columns, rows):
    print(f"### {title}\n")
    for row in [columns, ["---"] + ["---:"] * (len(columns) - 1), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def percentile(values, percent):
    return sorted(values)[len(values) * percent // 100]
