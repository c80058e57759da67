/*
 * The slots of one limit: which are taken, and when each comes back.
 *
 * We cannot see when an origin counts a request, only that it has done so by the time it answers.
 * A slot is therefore taken before a send, and its span runs from the end of the exchange.
 */
#pragma once

#include "policy/gate/limit.h"

typedef struct {
    Limit limit;
    int64_t busy;     /* taken by sends that have not ended */
    GArray *cooling;  /* the returns to come, in order, with running totals */
    guint first;      /* those before it have happened */
    int64_t returned; /* the running total at that point */
    Reset reset;
    MonoTime damaged_until; /* all slots are assumed to be taken before this */
} Meter;

Meter *meter_new(const Limit *limit, const Reading *now);
void meter_free(Meter *meter);

/* Takes `count` slots for sends that have ended. Returns when they come back. */
MonoTime meter_spend(Meter *meter, int64_t count, Stamp end, WallTime date, const Reading *now);

int64_t meter_used(Meter *meter, MonoTime now);

/* When a slot is surely free: no earlier than `now`, and MONO_NEVER if a send has to end first. */
MonoTime meter_free_at(Meter *meter, MonoTime now);

/* When the next slot comes back, or `now` if none is on its way. */
MonoTime meter_next_return(Meter *meter, MonoTime now);

/* The earliest that a request can get a slot, if `ahead` others go first and none before `from`. */
MonoTime meter_forecast(Meter *meter, int64_t ahead, MonoTime from, const Reading *now);
