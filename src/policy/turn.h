/* What a gate is told about an exchange, and what it says about a request and about itself. */
#pragma once

#include "base/time.h"

#include <glib.h>

typedef enum {
    TURN_NOW,
    TURN_BUSY, /* behind requests in flight or queued, with no interval or quota to wait out */
    TURN_INTERVAL,
    TURN_QUOTA,
    TURN_HELD,       /* by a refusal, a rate-limit header, `weir hold` or a damaged ledger */
    TURN_PAUSED,     /* the host could not be reached a moment ago */
    TURN_HALTED,     /* until `weir release` */
    TURN_UNRECORDED, /* the ledger or database cannot record a send, or there are too many gates */
} TurnKind;

typedef struct {
    TurnKind kind;
    Span wait; /* the least it can be, queue included; SPAN_FOREVER when halted */
} Turn;

/* "open", "busy", "interval", "quota", "held", "paused", "halted" or "unrecorded". */
const char *turn_name(TurnKind kind);

/* What the conditions of the route made of an answer. The gate knows 429 and 503 itself. */
typedef enum { REBUKE_NONE, REBUKE_REFUSAL, REBUKE_HALT } Rebuke;

typedef enum {
    ENDING_ANSWERED, /* a response head came, and the exchange is over */
    ENDING_LOST,     /* bytes may have left, but no head came */
    ENDING_UNSENT,   /* provably no byte left; the host is paused for a moment */
} Ending;

typedef struct {
    char *text; /* "250 per day at 00:00 UTC" */
    char *rule; /* the name of the rule that sets it, or NULL for the API */
    int64_t used, count;
    Span next_return; /* until a slot comes back; 0 if none is on its way */
} QuotaReport;

typedef struct {
    const char
        *cause;   /* "refusal", "rate-limit header", "weir hold", "halt", "damaged ledger"... */
    Span left;    /* SPAN_FOREVER until `weir release` */
    bool partial; /* it binds one credential or one port, not the whole gate */
} HoldReport;

typedef struct {
    char *name; /* the API's, or else the host */
    bool is_api;
    Turn turn; /* for a new request that no rule matches */
    Span interval;
    unsigned queued, in_flight, concurrency;
    GArray *quotas; /* QuotaReport */
    GArray *holds;  /* HoldReport */
} GateReport;
