/* Sends that have ended, merged as they age so that memory and start-up time stay bounded. */
#pragma once

#include "policy/gate/record.h"

#define TALLY_KEPT span_days(32)

typedef struct {
    Stamp end; /* of the last of them */
    WallTime date;
    Digest url; /* zero once merged */
    int64_t count;
} Tally;

/* Orders two tallies by their ends. */
int tally_compare(gconstpointer a, gconstpointer b);

/* How far back the limits on some sends look. */
typedef struct {
    Span longest, per_url;
} Horizon;

/*
 * Drops tallies that no limit can come to need, and merges others into the latest of them, which
 * can only make a gate later. Those past the horizon merge within an eighth of their age. Those
 * before it merge only if they are more than `allowance`, and then into about that many.
 */
void tallies_compact(GArray *tallies, Horizon horizon, guint allowance, MonoTime now);
