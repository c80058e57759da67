/* The ledger as people read it: a line for each send, hold, release and finding of damage. */
#pragma once

#include "policy/gate/name.h"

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

/* Turns the ledger's pages into lines, keeping the last so many. */
typedef struct Journal Journal;

/* `gate` is NULL for all. Lines that concern every gate are always kept. */
Journal *journal_new(unsigned limit, const GateName *gate);
void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

/* Takes pages from the newest back. Returns whether it has room for more. */
bool journal_add_older(Journal *journal, GBytes *page);

/* JournalLine, oldest first. The journal is left empty. */
GPtrArray *journal_take(Journal *journal);
