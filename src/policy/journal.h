/* The ledger as people read it: a line for each send, hold, release and finding of damage. */
#pragma once

#include "base/time.h"

#include <glib.h>

typedef enum { JOURNAL_SEND, JOURNAL_HOLD, JOURNAL_RELEASE, JOURNAL_DAMAGE } JournalKind;

typedef struct {
    JournalKind kind;
    WallTime time;
    char *host; /* "" if it concerns every gate */
    uint16_t port;
    char *text; /* a send's "GET https://host/path", redacted; a hold's cause; else "" */
    /* A send's "answered", "lost", "unsent" or "unended"; else "". */
    const char *outcome;
    int status; /* of an answered send, else 0 */
    Span span;  /* how long an answered send took, or a hold lasts (SPAN_FOREVER: until released) */
} JournalLine;
