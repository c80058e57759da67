"""Runs the named sections of the benchmark, or all, and prints Markdown."""

import os
import platform
import re
import resource
import sys
from pathlib import Path

import scale
import throughput
import timing
from servers import LOAD_CORE, Lab

SECTIONS = {section.__name__: section for section in [
    throughput.hits, throughput.large, throughput.https, throughput.connections, throughput.many,
    throughput.misses, throughput.storing, timing.gate, timing.fleet, scale.million, scale.disk,
    scale.ledger, scale.idle, scale.waiters, scale.commands, scale.run, scale.savings,
]}


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    print(f"{processor}, {os.cpu_count()} cores, Linux {platform.release()}; "
          f"load average {os.getloadavg()[0]:.1f} at the start.\n")


def main(names):
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"no section {', '.join(unknown)}; there are: {', '.join(SECTIONS)}")
    describe_machine()
    os.environ["PATH"] += ":/usr/sbin"
    os.sched_setaffinity(0, {LOAD_CORE})
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name in names or SECTIONS:
        with Lab() as lab:
            SECTIONS[name](lab)


main(sys.argv[1:])
