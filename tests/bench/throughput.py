"""What a request costs weir and its peers."""

from statistics import median

from measure import (CURL_FIELDS, ROUNDS, Case, compare_hits, finish_load, print_comparison,
                     print_table, request_head)

KIB = 1024
MIB = KIB * KIB


def realistic_config(origin):
    """The rule that matches is the last of 100."""
    rules = [f"[rule other{n}]\napi = stocks\nmatch = /v1/other{n}/*\nfresh = 1h\n"
             for n in range(99)]
    return "\n".join([
        f"interval = 0\n[api stocks]\nurl = {origin.base}\nzone = America/New_York\n", *rules,
        "[rule items]\napi = stocks\nmatch = /v1/items/*\nfresh = 1-5|0400|0\n"])


def everyone(lab, origin):
    """The floor is one only for a body that fits in a socket's buffer."""
    floor = [lab.floor(origin.size)] if origin.size < MIB else []
    return [lab.weir(), *floor, lab.bare(origin.size), *lab.peers(origin)]


def everyone_with_tls(lab, origin):
    return [lab.weir(), lab.bare(origin.size, tls=True), lab.nginx(origin), lab.squid(origin)]


def hits(lab):
    origin = lab.origin(KIB)
    cases = [Case(server, origin) for server in everyone(lab, origin)]
    weir = lab.weir(realistic_config(origin))
    fields = CURL_FIELDS + "X-Api-Key: 4f9d2c7a81b6e3f05a1c9d8e7b6a5f43\r\n"
    local = f"127.0.0.1:{weir.port}"
    for name, base, host in [("weir: week pattern, key, 100 rules", origin.base, origin.address),
                             ("the same by URL prefix", f"/{origin.base}", local),
                             ("the same by API name", "/stocks", local)]:
        cases.append(Case(weir, origin, name=name,
                          head=request_head(base + "/v1/items/{n}", host, fields)))
    compare_hits("1 KiB hits on 200 URLs, keep-alive", cases)


def large(lab):
    for title, size, urls, connections in [("64 KiB hits on 200 URLs", 64 * KIB, 200, 64),
                                           ("4 MiB hits on 4 URLs", 4 * MIB, 4, 8)]:
        origin = lab.origin(size)
        compare_hits(title, [Case(server, origin, urls, options=dict(connections=connections))
                             for server in everyone(lab, origin)])


def https(lab):
    origin = lab.origin(KIB, tls=True)
    compare_hits("1 KiB hits over TLS, keep-alive",
                 [Case(server, origin) for server in everyone_with_tls(lab, origin)])


def connections(lab):
    for title, tls, servers in [("plain", False, everyone), ("TLS", True, everyone_with_tls)]:
        origin = lab.origin(KIB, tls)
        compare_hits(f"1 KiB hits, a new connection each, {title}",
                     [Case(server, origin, options=dict(reconnect=True, connections=16))
                      for server in servers(lab, origin)])


def many(lab):
    origin = lab.origin(KIB)
    servers = [lab.weir("interval = 0\nmemory = 512M"), *lab.peers(origin)]
    compare_hits("1 KiB hits on 100,000 URLs in memory",
                 [Case(server, origin, 100_000) for server in servers], passes=2)


def run_misses(case, first):
    fetched = case.origin.count()
    result = case.run(first=first, connections=8)
    assert case.origin.count() - fetched >= result["requests"], f"{case.name} did not miss"


def misses(lab):
    origin = lab.origin(KIB)
    urls = 10_000_000
    cases = [Case(server, origin, urls) for server in (lab.weir(), lab.squid(origin, on_disk=True))]
    for number in range(ROUNDS):
        for case in cases:
            run_misses(case, number * urls)
    print_comparison("1 KiB misses, stored on disk", cases)


def p99_while_storing(case, big_origin, number):
    """Hits run for just as long as the big body takes to pass."""
    fetched = case.origin.count(), big_origin.count()
    big = Case(case.server, big_origin, 1, head=request_head(
        big_origin.base + "/second/{n}", big_origin.address), options=dict(first=number))
    load = case.start()
    big.warm(passes=2)
    load.terminate()
    result = finish_load(load)
    assert (case.origin.count(), big_origin.count()) == (fetched[0], fetched[1] + 1)
    return result["p99_us"]


def storing(lab):
    origin, big_origin = lab.origin(KIB), lab.origin(200_000_000)
    servers = [lab.weir(), lab.nginx(origin, big_origin, on_disk=True)]
    cases = [Case(server, origin).warm() for server in servers]
    busy = {case.name: [] for case in cases}
    for number in range(ROUNDS):
        for case in cases:
            case.run_hits()
            busy[case.name].append(p99_while_storing(case, big_origin, number))
    print_table("Hits while a 200 MB body is stored and read back",
                ["Server", "p99 ms, before", "p99 ms, meanwhile"],
                [[case.name, f"{case.median('p99_us') / 1000:.2f}",
                  f"{median(busy[case.name]) / 1000:.2f}"] for case in cases])
