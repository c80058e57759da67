/*
 * Takes watches in turn: the one that has been due longest goes next, and no two go closer together
 * than a step, so that those which fall due at once are spread out.
 *
 * Pure: no clock, disk or lock.
 */
#pragma once

#include "base/time.h"

#include <glib.h>

/* Lives inside a watch. */
typedef struct {
    void *owner;
    MonoTime due;
    GSequenceIter *place; /* NULL while not in a rota */
} RotaPlace;

typedef struct {
    GSequence *places;
    Span step;
    MonoTime last; /* when the last turn began */
} Rota;

Rota rota_new(void);
void rota_clear(Rota *rota);

/* Replaces an earlier entry. Of those due at the same time, the first to enter goes first. */
void rota_enter(Rota *rota, RotaPlace *place, MonoTime due);
void rota_leave(RotaPlace *place);

/* When the next turn begins. False if no one waits for one. */
bool rota_next(const Rota *rota, MonoTime *when);

/* The owner whose turn has come, or NULL. It may take the turn, or enter again for later. */
void *rota_due(const Rota *rota, MonoTime now);
void rota_take(Rota *rota, RotaPlace *place, MonoTime now);

/* The last turn was not used, so the next need not wait for a step. */
void rota_return(Rota *rota);
