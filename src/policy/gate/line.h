/*
 * The instances that wait for a shared gate, in the order in which they said so.
 *
 * Whoever sent last sees the gate reopen first, and would win every time. So each instance holds
 * back for a moment for every one ahead of it. One that lets that moment pass loses its place.
 */
#pragma once

#include "policy/gate/record.h"

#define LINE_GRACE span_millis(50)

/* Starts all zero. */
typedef struct {
    GArray *instances; /* uint64_t */
    bool asked;        /* our own RECORD_WANT is on its way */
    bool passed_over;  /* we lost our place, and take another only when ready to go */
    bool yielding;
    MonoTime ready_since;
} Line;

void line_clear(Line *line);

/* Takes each RECORD_WANT and RECORD_SEND of the gate, ours too, in the ledger's order. */
void line_apply(Line *line, const Record *record, uint64_t self);

/* We could claim a slot now. Returns when we may. */
MonoTime line_turn(Line *line, uint64_t self, MonoTime now);

/* We have a request that cannot go yet. Returns whether to write a RECORD_WANT for it. */
bool line_ask(Line *line, uint64_t self, bool ready);
