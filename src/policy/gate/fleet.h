/* The limits that the instances sharing a ledger have announced, so that each obeys the stricter.
 */
#pragma once

#include "policy/gate/limit.h"

/* An instance announces its limits this often, and they bind for three times as long. */
#define FLEET_ANNOUNCE_EVERY span_minutes(10)

typedef struct Fleet Fleet;

Fleet *fleet_new(uint64_t self);
void fleet_free(Fleet *fleet);

/* Both return whether another instance's limits have changed. */
bool fleet_apply(Fleet *fleet, const Record *record);
bool fleet_expire(Fleet *fleet, MonoTime now);

typedef void (*RecordCall)(void *data, const Record *record);

/* Makes the records that announce this instance's limits, or, with no rulebook, that it leaves. */
void fleet_announce(const Fleet *fleet, const Rulebook *rulebook, Stamp now, RecordCall call,
                    void *data);

/* Writes the announcements that still bind. */
void fleet_write(const Fleet *fleet, PageWriter *writer);

/*
 * Adds to a gate's limits each that another instance has and they do not imply. `host` names the
 * gate when the API is the defaults. A limit on a rule that is not in our config cannot be obeyed,
 * and its match goes to `unknown` (which may be NULL).
 */
void fleet_tighten(const Fleet *fleet, const Rulebook *rulebook, const Api *api, const char *host,
                   GArray *limits, GPtrArray *unknown);
