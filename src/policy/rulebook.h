/* The APIs and rules of a config, and which of them govern a URL. Never changed once built. */
#pragma once

#include "base/pool.h"
#include "policy/index.h"
#include "policy/settings.h"

typedef struct {
    char *name;      /* NULL for the defaults, under which each host has a gate of its own */
    GPtrArray *urls; /* Url */
    Limits limits;
    GPtrArray *routes; /* Route: one for each rule that can apply, in order, then one with none */
    MatchIndex *index; /* of those rules */
} Api;

typedef struct {
    char *name;
    char *match; /* as written, less any key; names the rule in the ledger */
    const Match *pattern;
    const char *file;
    unsigned line;
    unsigned position; /* among all rules */
    Limits limits;     /* only its own, to be stacked on the API's */
} Rule;

typedef struct {
    const Api *api;
    const Rule *rule; /* or NULL */
    Settings settings;
    /*
     * Differs between any two routes that this process ever makes, so that what was worked out
     * from one is not mistaken for another's after a reload.
     */
    uint64_t serial;
} Route;

typedef struct Rulebook Rulebook;

/*
 * Building. A rulebook starts empty, and its pool owns all that is put into it. Each Api comes with
 * its routes and is given its index; the one without a name must be among them.
 */
Rulebook *rulebook_new(void);
Pool *rulebook_pool(Rulebook *rulebook);
void rulebook_add(Rulebook *rulebook, Api *api);

/* The one port that an API's URL claims, or 0 for all that no other API does. */
uint16_t api_claimed_port(const Url *url);

/* Counted atomically. What a rulebook returns lives as long as it does. */
Rulebook *rulebook_ref(Rulebook *rulebook);
void rulebook_unref(Rulebook *rulebook);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rulebook, rulebook_unref)

/*
 * Never NULL. On the path of every hit: stays quick with many rules, and allocates only for a URL
 * of several kilobytes.
 */
const Route *rulebook_route(const Rulebook *rulebook, const Url *url);

/* Never NULL: a host that no API claims gets the defaults. */
const Api *rulebook_api_of(const Rulebook *rulebook, const char *host, uint16_t port);
const Api *rulebook_api_named(const Rulebook *rulebook, Text name);
const GPtrArray *rulebook_apis(const Rulebook *rulebook); /* the named ones */
const Api *rulebook_defaults(const Rulebook *rulebook);

/* `rest`, a path or a query or nothing, below the API's first url. */
char *api_url(const Api *api, const char *rest);

/* Whether `origin` is one of the API's own, scheme included: only those get its additions. */
bool api_trusts(const Api *api, const Origin *origin);
