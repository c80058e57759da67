/* One gate's limits under one config, and how much of each the history has used. */
#pragma once

#include "policy/gate/history.h"
#include "policy/gate/meter.h"
#include "policy/turn.h"

/* All that a gate needs to know of a request. */
typedef struct {
    guint lane; /* the index of its route */
    const Origin *origin;
    Digest url, credentials;
} Applicant;

/* What the requests of one route have to pass. */
typedef struct {
    const Route *route;
    GPtrArray *meters;    /* Meter */
    const Limit *per_url; /* or NULL */
    MonoTime all_urls;    /* before this, `per_url` shuts out every URL */
    bool metered;         /* by more than concurrency */
} Lane;

typedef struct {
    const Rulebook *rulebook;
    const Api *api;
    GArray *limits;    /* Limit */
    GPtrArray *meters; /* Meter */
    Lane *lanes;
    GArray *holds;    /* Hold */
    GHashTable *urls; /* NULL unless some limit is per URL */
    guint prune_at;
    Horizon horizon;
    MonoTime damaged_until;
    MonoTime doubted_until; /* a wait before this may owe to a reboot or a suspend */
} Usage;

/* Takes `limits`. `sites` are those of the gate's hosts; only the API's ports are counted. */
Usage *usage_new(const Rulebook *rulebook, const Api *api, GArray *limits, const History *history,
                 const GPtrArray *sites, const Reading *now);
void usage_free(Usage *usage);

Horizon usage_horizon(const GArray *limits);

/* A send begins (+1) or stops (-1) being in flight. */
void usage_count_busy(Usage *usage, const char *match, Digest url, int change, MonoTime now);
void usage_spend(Usage *usage, const char *match, const Tally *tally, const Reading *now);
void usage_read_holds(Usage *usage, const GPtrArray *sites);

/* The lane of the rule with that `match`, or else that of no rule. */
guint usage_lane_named(const Usage *usage, const char *match);

/* Whether two requests need the same slots. */
bool usage_alike(const Usage *usage, const Applicant *a, const Applicant *b);

/* Whom a pause binds. */
Digest usage_origin_digest(const Origin *origin);

/*
 * These say from when a request may surely go, by what its lane has to pass or by everything: no
 * earlier than `now`, and MONO_NEVER if a send has to end or a hold to be released first.
 */
MonoTime usage_lane_free_at(Usage *usage, guint lane, MonoTime now);
MonoTime usage_free_at(Usage *usage, const Applicant *applicant, MonoTime now);

/* The running hold that binds the applicant longest, or NULL. With no applicant, the whole gate. */
const Hold *usage_hold(const Usage *usage, const Applicant *applicant, MonoTime now);

/* The least that the applicant must wait for its URL and for holds, whatever else is sent. */
MonoTime usage_applicant_forecast(const Usage *usage, const Applicant *applicant, MonoTime now);

/* The newest hold of that kind on `whom`, running or not, or NULL. */
const Hold *usage_last_hold(const Usage *usage, HoldKind kind, Digest whom);
