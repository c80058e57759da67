/* Counters, each declared once with its documentation. Any thread may count, without contention. */
#pragma once

#include <stdint.h>

#define COUNTERS(X)                                                                           \
    X(HITS, "hits", "Requests answered from a fresh copy.")                                   \
    X(STALE_HITS, "stale_hits", "Requests answered from a stale copy that was allowed.")      \
    X(COLLAPSED, "collapsed", "Requests that shared another request's fetch.")                \
    X(SENDS, "sends", "Requests sent to origins.")                                            \
    X(REVALIDATIONS, "revalidations", "Stale copies that an origin confirmed with 304.")      \
    X(STORES, "stores", "Answers stored in the cache.")                                       \
    X(TURNED_AWAY, "turned_away", "Requests answered with 429 because the gate was shut.")    \
    X(REFUSALS, "refusals", "Answers in which an origin told weir to slow down or stop.")     \
    X(ORIGIN_FAULTS, "origin_faults", "Fetches that brought no whole answer.")                \
    X(BAD_REQUESTS, "bad_requests", "Requests refused as malformed, too large or forbidden.") \
    X(TUNNELS, "tunnels", "CONNECT requests tunnelled without inspection.")

typedef enum {
#define X(id, name, help) COUNTER_##id,
    COUNTERS(X)
#undef X
        COUNTER_COUNT
} Counter;

void counter_add(Counter counter);
uint64_t counter_total(Counter counter);
const char *counter_name(Counter counter);
const char *counter_help(Counter counter);
