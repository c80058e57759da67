"""What size costs: many entries, rows, waiters and rules, and nothing at all."""

import subprocess
import time
from pathlib import Path
from statistics import median

from harness import Connection, now, wait_until
from measure import ROUNDS, Case, compare_hits, print_table
from servers import PROGRAMS, proc_number, serving

KIB = 1024


def fill_cache(weir, origin, entries):
    weir.state.mkdir(mode=0o700, exist_ok=True)
    subprocess.run([PROGRAMS / "fill_cache", weir.state, str(entries), f"{origin.base}/v1/items/",
                    str(origin.size)], check=True)


def first_hit_ms(weir, url):
    """From before the process exists to the end of its first answer. Leaves weir running."""
    times = []
    for number in range(ROUNDS):
        if weir.process:
            weir.stop()
        began = now()
        response = weir.start().get(f"{url}{number}")
        times.append(now() - began)
        assert response.hit, response
    return f"{median(times) * 1000:.0f}"


def million(lab):
    origin, entries = lab.origin(KIB), 1_000_000
    weir = lab.unstarted_weir("interval = 0\ndisk = 8G")
    fill_cache(weir, origin, entries)
    start = first_hit_ms(weir, f"{origin.base}/v1/items/")
    case = Case(serving(weir), origin, entries)
    case.run_hits(seconds=10)
    print_table("A million entries, memory = 64M",
                ["Start to first hit, ms", "Hits/s over all of them", "Memory MB after that"],
                [[start, f"{case.median('rate'):,.0f}", f"{case.server.megabytes():.0f}"]])


def disk(lab):
    origin = lab.origin(KIB)
    servers = [lab.weir("interval = 0\nmemory = 1M"), lab.nginx(origin, on_disk=True)]
    compare_hits("1 KiB hits on 50,000 URLs from disk (the page cache is warm)",
                 [Case(server, origin, 50_000) for server in servers], passes=1)


def ledger(lab):
    subprocess.run([PROGRAMS.parent / "sim/figures", lab.folder()], check=True)
    print()


def wake_ups(pid):
    return sum(proc_number(status, "voluntary_ctxt_switches")
               for status in Path(f"/proc/{pid}/task").glob("*/status"))


def idle(lab):
    origin, weir = lab.origin(KIB), lab.weir("")
    Case(weir, origin, urls=1).warm()
    time.sleep(10)  # for its idle connection to the origin to be closed
    before = wake_ups(weir.pid)
    time.sleep(10)
    resident = proc_number(f"/proc/{weir.pid}/status", "VmRSS") / KIB
    print_table("Idle, after one fetch", ["Memory MB", "With all shared pages", "Wake-ups in 10 s"],
                [[f"{weir.megabytes():.1f}", f"{resident:.1f}", wake_ups(weir.pid) - before]])


def waiters(lab):
    origin, count = lab.origin(KIB), 10_000
    config = f"interval = 0\n[api slow]\nurl = {origin.base}\n[rule slow]\napi = slow\n" \
             "match = /slow/*\ninterval = 1h"
    crowded = lab.unstarted_weir(config).start()
    cases = [Case(lab.weir(config, "none waiting"), origin).warm(),
             Case(serving(crowded, f"{count:,} waiting"), origin).warm()]
    crowded.get(f"{origin.base}/slow/first")
    clients = [lab.enter_context(Connection(crowded.host, crowded.port)).send(
        f"{origin.base}/slow/{number}", headers={"Weir-Wait": 10**8}) for number in range(count)]
    wait_until(lambda: crowded.waiting() == len(clients))
    compare_hits("1 KiB hits beside waiting clients", cases)


def milliseconds(weir, *words, wrapper=()):
    began = now()
    subprocess.run([*wrapper, *weir.command(*words)], env=weir.env, stdout=subprocess.DEVNULL,
                   check=True)
    return (now() - began) * 1000


def command_cost(weir, *words):
    """Milliseconds, and the peak megabytes of the command and of the server."""
    report = weir.folder / "peak"
    elapsed = milliseconds(weir, *words, wrapper=["time", "--format=%M", f"--output={report}"])
    server_peak = proc_number(f"/proc/{weir.process.pid}/status", "VmHWM")
    return [f"{elapsed:.0f}", f"{int(report.read_text()) / KIB:.0f} + {server_peak / KIB:.0f}"]


def command_costs(lab, origin, times):
    apis = [f"[api a{n}]\nurl = http://127.1.{n // 250}.{n % 250 + 1}:9\nquota = 100 per day\n"
            f"[rule r{n}]\napi = a{n}\nmatch = /v1/*\nfresh = 1-5|0930-1600|600\n"
            for n in range(50 * times)]
    weir = lab.unstarted_weir("interval = 0\nquota = 1000000 per day\n" + "".join(apis))
    Case(serving(weir.start()), origin, 10_000 * times).warm(passes=1)
    weir.restart()
    return {words[0]: command_cost(weir, *words) for words in [
        ["check"], ["status"], ["explain", f"{origin.base}/v1/items/1"], ["log"],
        ["purge", f"{origin.base}/v1/*"]]}


def commands(lab):
    origin = lab.origin(KIB)
    usual, tenfold = (command_costs(lab, origin, times) for times in (1, 10))
    print_table("Commands at 50 APIs, 10,000 entries and 10,000 rows, and at ten times that",
                ["Command", "ms", "Peak MB, command + server", "Tenfold ms", "Tenfold MB"],
                [[name, *usual[name], *tenfold[name]] for name in usual])


def run(lab):
    def typical(weirs):
        return f"{median(milliseconds(weir, 'run', '--', 'true') for weir in weirs):.1f}"

    weirs = [lab.unstarted_weir("") for _ in range(21)]
    print_table("weir run -- true", ["Case", "Median ms"],
                [["first use: a new state folder", typical(weirs)],
                 ["no proxy running", typical(weirs)],
                 ["proxy running", typical([weirs[0].start()] * len(weirs))]])


def savings(_):
    subprocess.run([PROGRAMS / "savings"], check=True)
