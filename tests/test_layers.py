"""
The shape of src/: who may include whom, which folders are pure, and where a transfer starts.
Calls are read from the object files under $OBJECTS, so no macro can hide one.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[1] / "src"

# A folder may include the folders that it reaches through this table.
BELOW = {
    "main.c": {"cli"},
    "cli": {"admin"},
    "admin": {"proxy"},
    "proxy": {"net", "store", "config"},
    "net": {"sys", "http"},
    "store": {"sys", "policy"},
    "config": {"policy"},
    "policy": {"http"},
    "http": {"base"},
    "sys": {"base"},
    "base": set(),
}

PURE = {"http", "policy", "config"}

# Of the C library, pure code may use only what is listed here.
PURE_LIBC = re.compile(r"""
    (__)?(mem|str|stp|ato|v?snprintf|(isoc\d+_)?(sscanf|strto)|inet_[anp]to[np]|explicit_bzero).*
    | bcmp | qsort(_r)? | bsearch | malloc | calloc | realloc | free | abort | l*abs | fnmatch
    | rawmemchr | timegm | gmtime_r | to(lower|upper) | [hn]to[hn][ls] | in6addr_\w+
    | __(ctype_\w+|errno_location|stack_chk_fail|assert_fail|tls_get_addr)
""", re.VERBOSE)

# Of the other libraries and of base/, it may use all but these.
IMPURE = re.compile(r"""
    log_\w+ | (sqlite3|curl|MHD|gnutls|BIO|RAND)_\w+ | PQ\w+ | gz(open|dopen|read|write)\w*
    | json_(load|dump)(f|fd|_file)
    | g_(get_\w+ | [gs]etenv | \w*file_(?!error)\w+ | dir_\w+ | io_\w+ | spawn_\w+ | mkdir\w*
         | print(f|err)? | usleep | timer_\w+ | random_\w+ | rand_new | uuid_\w+
         | thread_\w+ | main_\w+ | date_time_(new_now\w*|\w+_local)
         | time_zone_new(_local|_identifier)?)
""", re.VERBOSE)


def folder_of(name):
    return name.split("/")[0]


def reach(folder):
    return {folder}.union(*map(reach, BELOW[folder]))


def forbidden_includes(name, text):
    included = re.findall(r'^\s*#\s*include\s*"([^"]+)"', text, re.MULTILINE)
    return [path for path in included if folder_of(path) not in reach(folder_of(name))]


def impure(symbols, libc):
    return {symbol for symbol in symbols if IMPURE.fullmatch(symbol)
            or symbol in libc and not PURE_LIBC.fullmatch(symbol)}


def callers(calls, *functions):
    return [name for name, symbols in calls.items() if symbols.intersection(functions)]


def symbols_of(path, *options):
    listing = subprocess.check_output(["nm", "--portability", *options, path], text=True)
    return {re.split("[ @]", line)[0] for line in listing.splitlines()}


@pytest.fixture(scope="module")
def libc():
    maps = Path("/proc/self/maps").read_text()
    return symbols_of(re.search(r"/\S+/(libc[.-]|ld-musl)\S+", maps)[0], "-D", "--defined-only")


@pytest.fixture(scope="module")
def calls():
    """For each source file that was built, the symbols that it takes from elsewhere."""
    objects = Path(os.environ.get("OBJECTS", SOURCES.parent / "build/src"))
    names = [path.relative_to(SOURCES) for path in SOURCES.rglob("*.c")]
    return {str(name): symbols_of(objects / name.with_suffix(".o"), "--undefined-only")
            for name in names
            if "postgres" not in name.parts or (objects / name.with_suffix(".o")).exists()}


def test_folders_include_only_what_lies_below_them():
    found = {}
    for path in SOURCES.rglob("*.[ch]"):
        name = str(path.relative_to(SOURCES))
        if includes := forbidden_includes(name, path.read_text()):
            found[name] = includes
    assert found == {}


def test_pure_folders_use_no_clock_file_or_socket(calls, libc):
    found = {name: impure(symbols, libc) for name, symbols in calls.items()
             if folder_of(name) in PURE}
    assert found
    assert {name: symbols for name, symbols in found.items() if symbols} == {}


def test_one_file_starts_transfers(calls):
    assert callers(calls, "origin_start") == ["proxy/fetch.c"]


def test_the_proxy_has_no_other_way_to_libcurl(calls):
    """Commands use it too, but as clients of the proxy."""
    users = callers(calls, "curl_easy_perform", "curl_multi_add_handle")
    assert [name for name in users if folder_of(name) != "cli"] == ["net/multi.c"]
    assert callers(calls, "multi_add") == ["net/origin.c"]


def test_the_checks_can_fail(libc):
    text = '#include "base/time.h"\n#include "sys/clock.h"\n#include "../store/db.h"\n'
    assert forbidden_includes("policy/gate.c", text) == ["sys/clock.h", "../store/db.h"]
    outside = {"time", "read", "getenv", "g_get_real_time", "g_file_get_contents", "log_line"}
    assert impure(outside | {"strlen", "g_strdup"}, libc) == outside
