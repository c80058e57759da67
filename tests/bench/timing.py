"""How soon after its safe moment a waiting request reaches the origin."""

import contextlib
import heapq
import random
import selectors
import socket
import struct
import subprocess
import time
from statistics import median

from harness.postgres import Postgres
from measure import (Case, compare_hits, finish_load, percentile, print_table, request_head,
                     start_load)
from servers import PROGRAMS

SO_TIMESTAMPNS = 35
CLOCK_MARGIN = 1.001  # weir allows this much for the error of the clock's rate
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nCache-Control: no-store\r\n\r\nok"
COLUMNS = ["Case", "Sends", "Early", "Median ms late", "p99 ms late"]


class Hosts(contextlib.ExitStack):
    """
    Many origins, each with a gate of its own. An arrival is timed by the kernel, so that this
    process's wait for a core is not put down to weir.
    """

    def __init__(self, count, longest_delay=0):
        super().__init__()
        self.addresses, self.gaps = [], []
        self._longest_delay, self._due, self._answered = longest_delay, [], {}
        self._random = random.Random(1)
        self._selector = self.enter_context(selectors.DefaultSelector())
        for number in range(count):
            host = f"127.1.{number // 250}.{number % 250 + 1}"
            listener = self.enter_context(socket.create_server((host, 0)))
            listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            self._selector.register(listener, selectors.EVENT_READ, self._accept)
            self.addresses.append(f"{host}:{listener.getsockname()[1]}")

    def serve(self, weir, seconds, waiting):
        """Keeps `waiting` clients at each gate, and collects the gaps from answer to arrival."""
        heads = [request_head(f"http://{address}/{{n}}", address, "Weir-Wait: 600\r\n")
                 for address in self.addresses]
        load = start_load(weir.port, heads, size=2, urls=10**9, seconds=seconds,
                          connections=waiting * len(heads))
        while load.poll() is None:
            for key, _ in self._selector.select(0.005):
                key.data(key.fileobj)
            while self._due and self._due[0][0] <= time.time():
                self._answer(heapq.heappop(self._due)[-1])
        return finish_load(load)

    def lateness(self, interval):
        late = [(gap - interval * CLOCK_MARGIN) * 1000 for gap in self.gaps]
        return [f"{len(late):,}", sum(gap < interval for gap in self.gaps),
                f"{median(late):.2f}", f"{percentile(late, 99):.2f}"]

    def _accept(self, listener):
        self._selector.register(listener.accept()[0], selectors.EVENT_READ, self._receive)

    def _receive(self, sock):
        try:
            request, stamps, _, _ = sock.recvmsg(4096, 64)
        except ConnectionResetError:
            request = None
        if not request:
            self._selector.unregister(sock)
            sock.close()
            return
        seconds, nanoseconds = struct.unpack("ll", stamps[0][2])
        arrived = seconds + nanoseconds / 1e9
        if answered := self._answered.get(sock.getsockname()):
            self.gaps.append(arrived - answered)
        delay = self._random.uniform(0, self._longest_delay)
        heapq.heappush(self._due, (arrived + delay, sock.fileno(), sock))

    def _answer(self, sock):
        address = sock.getsockname()
        self._answered[address] = time.time()
        sock.send(ANSWER)

    def __exit__(self, *details):
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()
        return super().__exit__(*details)


def one_gate(lab, config=""):
    weir = lab.weir(f"interval = 1s\n{config}")
    with Hosts(1, longest_delay=0.2) as hosts:
        hosts.serve(weir, seconds=21, waiting=20)
        return hosts.lateness(1)


def thousand_gates(lab, with_hits):
    origin = lab.origin(1024)
    weir = lab.weir(f"interval = 1s\n[api hits]\nurl = {origin.base}\ninterval = 0")
    load = Case(weir, origin).warm().start() if with_hits else None
    with Hosts(1000, longest_delay=0.5) as hosts:
        hosts.serve(weir, seconds=15, waiting=2)
        if load:
            load.terminate()
            finish_load(load)
        return hosts.lateness(1)


def gate(lab):
    print_table("Lateness at interval = 1s", COLUMNS, [
        ["one gate, 20 clients", *one_gate(lab)],
        ["1,000 busy gates", *thousand_gates(lab, with_hits=False)],
        ["the same, with hits saturating the core", *thousand_gates(lab, with_hits=True)]])


def sends_a_second(lab, config):
    weir = lab.weir(f"interval = 1ms\n{config}")
    with Hosts(1000) as hosts:
        cpu = weir.cpu_seconds()
        result = hosts.serve(weir, seconds=5, waiting=1)
        busy = (weir.cpu_seconds() - cpu) / result["seconds"]
    return [f"{result['requests'] / result['seconds']:,.0f}", f"{busy:.0%}"]


def fleet(lab):
    postgres = lab.enter_context(contextlib.closing(Postgres(durable=True)))
    postgres.start()

    def shared():
        postgres.new_database()
        return f"database = {postgres.url}"

    print_table("Lateness of a gate shared through PostgreSQL", COLUMNS,
                [["one gate, 20 clients", *one_gate(lab, shared())]])
    print_table("Sends over 1,000 gates at interval = 1ms", ["Ledger", "Sends/s", "weir's core"],
                [["SQLite", *sends_a_second(lab, "")],
                 ["PostgreSQL", *sends_a_second(lab, shared())]])
    postgres.new_database()
    subprocess.run([PROGRAMS.parent / "sim/figures", lab.folder(), postgres.url], check=True)
    print()
    origin = lab.origin(1024)
    compare_hits("1 KiB hits by kind of store", [
        Case(lab.weir(name="SQLite"), origin),
        Case(lab.weir(f"interval = 0\n{shared()}", name="PostgreSQL"), origin)])
