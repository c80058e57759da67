/* Every limit is so many slots, and a rule for when a used one comes back. */
#pragma once

#include "policy/gate/record.h"
#include "policy/rulebook.h"

/* These values are stored. */
typedef enum {
    LIMIT_CONCURRENCY,
    LIMIT_INTERVAL,
    LIMIT_PER_URL,
    LIMIT_ROLLING,
    LIMIT_DAILY,
    LIMIT_MONTHLY,
} LimitKind;

/* Borrows from the config, or from what another instance has announced. */
typedef struct {
    LimitKind kind;
    int64_t count;
    Span span;        /* for a calendar quota, the whole period that always suffices */
    int minute;       /* calendar */
    GTimeZone *zone;  /* calendar */
    const char *text; /* of a quota */
    const Rule *rule; /* NULL if it is the API's */
    bool foreign;     /* it is another instance's, and stricter than ours */
} Limit;

/* Limit: those of an API and of its rules. */
GArray *limits_of(const Api *api);

/* A route's name in the ledger. */
const char *limit_match_of(const Rule *rule);

bool limit_is_quota(const Limit *limit);
bool limit_is_calendar(const Limit *limit);
bool limit_applies(const Limit *limit, const Route *route);

/* As it would be written in the config: "interval = 5m". */
char *limit_describe(const Limit *limit);

/* The calendar reset that was last looked up. Starts all zero. */
typedef struct {
    WallTime sought;
    WallTime earliest, latest; /* they differ when a clock change blurs the local time */
} Reset;

/* When the slot comes back of a send that ended at `end`, or at `date` by the origin's clock. */
MonoTime limit_return(const Limit *limit, Reset *cache, Stamp end, WallTime date,
                      const Reading *now);

/* The least time from one return of a slot to its next. */
Span limit_cycle(const Limit *limit);
