/* The settings in force for one request, with inheritance worked out. No list is NULL. */
#pragma once

#include "base/time.h"

#include <glib.h>

typedef enum { QUOTA_ROLLING, QUOTA_DAILY, QUOTA_MONTHLY } QuotaKind;

typedef struct {
    QuotaKind kind;
    unsigned count;
    Span window;     /* rolling */
    int minute;      /* calendar: the reset's minute of the day (of the 1st, if monthly) */
    GTimeZone *zone; /* calendar */
    char *text;      /* for messages: "250 per day at 00:00 UTC" */
} Quota;

/* What one section asks of the gate. */
typedef struct {
    Span interval;        /* 0 for none */
    bool per_url;         /* the interval holds for each URL apart */
    GPtrArray *quotas;    /* Quota */
    unsigned concurrency; /* 0 on a rule that sets none */
} Limits;

/* A header or query parameter that weir sets. A parameter's parts are percent-encoded. */
typedef struct {
    char *name, *value;
} Addition;

typedef enum { FRESH_UNSET, FRESH_NEVER, FRESH_SCHEDULED } FreshKind;

/* The `fresh` lines with their zone and holidays: see policy/schedule.h. */
typedef struct Schedule Schedule;

typedef struct {
    bool counted;
    Span interval; /* the longest that applies, the API's or the rule's */
    bool metered;  /* an interval or a quota applies, so calls are scarce */
    Span timeout, wait, backoff;
    GPtrArray *refusal, *halt; /* Condition */

    FreshKind fresh;
    Schedule *schedule; /* when FRESH_SCHEDULED */
    Span stale;
    GPtrArray *store_if;             /* Condition, with the default status test already put in */
    Span recheck_every, recheck_for; /* 0 when unset */

    GPtrArray *methods;            /* upper case */
    GPtrArray *ignored_parameters; /* names */
    GPtrArray *ignored_headers;    /* names, lower case */
    GPtrArray *headers, *queries;  /* Addition */
    GPtrArray *secrets;            /* names, lower case */

    GPtrArray *poll_while, *poll_until; /* Condition */
    Span poll_every;
    unsigned poll_limit;
} Settings;
