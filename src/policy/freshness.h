/* How long a copy may be used, and for whom. */
#pragma once

#include "policy/copy.h"

typedef enum { DECIDED_BY_RULE, DECIDED_BY_ORIGIN, DECIDED_BY_INTERVAL } Decider;

/* Worked out once for a copy and a route. Spans count from the copy's `sent`. */
typedef struct {
    Decider decider;
    Span lifetime;                     /* fresh for this long; may be 0 or less */
    Span initial_age;                  /* RFC 9111 4.2.3 */
    Span while_revalidating, if_error; /* RFC 5861 */
    bool forbids_stale;
} Freshness;

Freshness freshness_of(const Copy *copy, const Settings *settings);

/* A request in search of a copy. */
typedef struct {
    const Request *request;
    const Route *route;
    const DigestKey *secret;
    Key key;
} Lookup;

/* Whether a copy of the same URL is this caller's: credentials, selecting fields and coding. */
bool freshness_selects(const Copy *copy, const Freshness *freshness, const Lookup *lookup);

typedef enum {
    REUSE_FRESH,
    REUSE_STALE,            /* the client's max-stale takes it as it is */
    REUSE_WHILE_REFRESHING, /* serve it, and refresh it behind the client's back */
    REUSE_AS_FALLBACK,      /* only if the gate is shut or the origin fails */
    REUSE_NOT,              /* good only for its validators */
} ReuseKind;

typedef struct {
    ReuseKind kind;
    Span age; /* for the Age field */
    Span
        ttl; /* negative when stale; positive with a kind other than fresh if the client declined */
} Reuse;

Reuse freshness_reuse(const Copy *copy, const Freshness *freshness, const Lookup *lookup,
                      Moment now);

/* The client's only-if-cached. */
bool freshness_forbids_fetch(const Request *request);
