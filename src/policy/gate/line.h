/*
 * What the instances are waiting for at a shared gate, in the order in which they said so.
 *
 * Whoever sent last, or has the fastest clock, sees the gate reopen first and would win every time.
 * So an instance holds back while the first want that could go is another's. If that one does not
 * go within a grace it is passed over, until its instance shows that it is alive by asking again.
 */
#pragma once

#include "policy/gate/usage.h"

#define LINE_GRACE span_millis(50)
#define LINE_GRACE_MOST span_seconds(10)
#define LINE_ASK_EVERY span_seconds(30) /* for those that have joined or reloaded since */

/* Starts all zero. */
typedef struct {
    GArray *wants; /* every instance's, ours included, as the ledger has ordered them */
    GArray *asked; /* ours, from the moment of asking */
    bool yielding;
    MonoTime yielding_since;
    bool passed_over; /* our next RECORD_SEND is to say that someone was */
} Line;

void line_clear(Line *line);

/* Takes each RECORD_WANT and RECORD_SEND of the gate, ours too, in the ledger's order. */
void line_apply(Line *line, const Usage *usage, const Record *record, MonoTime now);

/* We could claim a slot that is free by `horizon`. Returns when we may. */
MonoTime line_turn(Line *line, Usage *usage, uint64_t self, MonoTime now, MonoTime horizon);

/* The request has to wait. Returns whether to write a RECORD_WANT for it. */
bool line_ask(Line *line, const Usage *usage, const Applicant *applicant, MonoTime now);

/* Whether we have asked for a request like this one, and the undoing of that. */
bool line_has_asked(const Line *line, const Usage *usage, const Applicant *applicant);
void line_forget(Line *line, const Usage *usage, const Applicant *applicant);
