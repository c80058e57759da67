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
    bool forbids_authorized; /* RFC 9111 3.5 */
    bool forbids_decoding;   /* it is gzip, and marked no-transform */
    bool varies;             /* the key does not cover all that Vary names */
} Freshness;

Freshness freshness_of(const Copy *copy, const Settings *settings);

/* Whether RFC 9111 section 3 lets a shared cache store the answer, whatever its request was. */
bool freshness_is_storable(const Copy *copy);

/* A request in search of a copy. */
typedef struct {
    const Request *request;
    const Route *route;
    const DigestKey *secret;
    Key key;
} Lookup;

/* Whether a copy of the same URL is this caller's: credentials, selecting fields and coding. */
bool freshness_selects(const Copy *copy, const Freshness *freshness, const Lookup *lookup);

/* The last two alone, for a request that is known to have an equal key. */
bool freshness_suits(const Copy *copy, const Freshness *freshness, const Lookup *lookup);

/* Whether RFC 9111 3.5 keeps a shared cache from using the copy for this request. */
bool freshness_bars_authorized(const Freshness *freshness, const Lookup *lookup);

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
    Span ttl; /* negative when stale; positive but not fresh if the client declined */
} Reuse;

Reuse freshness_reuse(const Copy *copy, const Freshness *freshness, const Lookup *lookup,
                      Moment now);

/* The client's only-if-cached. */
bool freshness_forbids_fetch(const Request *request);
