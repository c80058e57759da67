"""Runs the named sections of the benchmark, or all, and prints Markdown."""

import ctypes
import fcntl
import os
import platform
import re
import resource
import signal
import socket
import struct
import sys
from pathlib import Path

import scale
import throughput
import timing
from servers import LOAD_CORE, Lab

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1
CONGESTION_CONTROL = Path("/proc/sys/net/ipv4/tcp_congestion_control")

SECTIONS = {section.__name__: section for section in [
    throughput.hits, throughput.large, throughput.https, throughput.connections, throughput.many,
    throughput.misses, throughput.storing, timing.gate, timing.fleet, scale.million, scale.disk,
    scale.ledger, scale.idle, scale.waiters, scale.commands, scale.run, scale.savings,
]}


def level_the_network():
    """
    weir picks the congestion control "reno" on loopback, since pacing makes large answers dear.
    Given the right to make a network namespace, every server gets the same.
    """
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0:
        with socket.socket() as sock:
            fcntl.ioctl(sock, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        CONGESTION_CONTROL.write_text("reno")


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    print(f"{processor}, {os.cpu_count()} cores, Linux {platform.release()}, "
          f"congestion control {CONGESTION_CONTROL.read_text().strip()}; "
          f"load average {os.getloadavg()[0]:.1f} at the start.\n")


def main(names):
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"no section {', '.join(unknown)}; there are: {', '.join(SECTIONS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped
    level_the_network()
    describe_machine()
    os.environ["PATH"] += ":/usr/sbin"
    os.sched_setaffinity(0, {LOAD_CORE})
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name in names or SECTIONS:
        with Lab() as lab:
            SECTIONS[name](lab)


main(sys.argv[1:])
