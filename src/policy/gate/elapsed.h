/*
 * How much time has provably passed since an event?
 *
 * Every event is placed on this boot's monotonic clock, at the latest moment at which it can have
 * happened. Evidence only ever moves it earlier, so a wrong clock can cost time but never a ban.
 */
#pragma once

#include "base/reading.h"

typedef struct {
    MonoTime at; /* no earlier than the event */
    WallTime wall;
    Span error; /* of `wall`, as in a Reading */
    bool gap;   /* a reboot or a suspend has come since, and `at` leaves out its length */
} Stamp;

/* The stamp of a moment near `now` on this boot's clock. */
Stamp stamp_at(const Reading *now, MonoTime at);

/* A stamp that is no earlier than either. They agree in `gap`. */
Stamp stamp_later(Stamp a, Stamp b);

/* Adds the 0.1% by which our clock may run faster than an origin's. */
Span elapsed_padded(Span span);

/* When `span` has provably passed since the stamp. */
MonoTime elapsed_after(Stamp stamp, Span span);

/* Whether a wall clock with this error is to be believed. `trusted` is `clock = trusted`. */
bool elapsed_believes(Span error, bool trusted);

/* Whether the machine was suspended between two readings of one boot. */
bool elapsed_slept(const Reading *then, const Reading *now);

/* How the stamps of some other run carry over to this one. */
typedef struct {
    Span shift;
    bool gap;
} Bridge;

/* For stamps written at `then`, where `last` is the newest known reading of the same boot. */
Bridge elapsed_bridge(const Reading *then, MonoTime last, const Reading *now);

/* For stamps that another instance wrote at `then`, and that have only just come into sight. */
Bridge elapsed_sighting(const Reading *then, const Reading *now);

Stamp stamp_carry(Stamp stamp, Bridge bridge);

typedef enum {
    CREDIT_NONE,    /* there is no gap, or the stamp's own wall clock was not to be believed */
    CREDIT_AWAITED, /* it will be given once the wall clock is synchronised */
    CREDIT_GIVEN,
} Credit;

/* Closes a stamp's gap by the wall clock, if that is to be believed at both ends. */
Credit stamp_credit(Stamp *stamp, const Reading *now, bool trusted);
