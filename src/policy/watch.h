/*
 * When a watched URL is to be fetched again.
 *
 * This only chooses when to join the queue. The gate still has the last word.
 *
 * Pure: no clock, disk or network.
 */
#pragma once

#include "http/request.h"
#include "policy/freshness.h"

/* Until a reader has lent its own. Some origins refuse a request that has none. */
#define USER_AGENT "weir/" PACKAGE_VERSION

/* The time between fetches where no limit and no pattern gives one. */
#define WATCH_DEFAULT_PERIOD span_minutes(1)

/* How many watches without a pattern, this one included, draw on each of a route's limits. */
typedef struct {
    unsigned api, rule;
} Crowd;

/* The time between a watch's fetches at which the crowd just uses up its tightest limit, or 0. */
Span watch_period(const Route *route, Crowd crowd);

/* What is known of a watched URL. */
typedef struct {
    Span age;                   /* since the last fetch was sent; SPAN_FOREVER if there was none */
    const Freshness *freshness; /* of the copy that this fetch left, or NULL */
    unsigned failures;          /* fetches in a row that left no copy */
} WatchFacts;

/* The time from now until the next fetch. `chance` is a random number in [0, 1). */
Span watch_delay(const Settings *settings, Span period, const WatchFacts *facts, WallTime now,
                 double chance);

/* The fields of a reader's request that a refresh on its behalf may carry. */
Fields watch_fields(const Request *reader, const Settings *settings);
