/*
 * What the cache asks of a shared database. It is a table of functions because the one
 * implementation, in postgres/, is optional. All but `share` are for the loop's thread.
 */
#pragma once

#include "store/local.h"
#include "store/secret.h"

struct Lease {
    void (*free)(Lease *lease);
};

typedef struct Fleet Fleet;
struct Fleet {
    /* Catches up with the others if it can. Fails only for a newer format. */
    bool (*start)(Fleet *fleet, GError **error);
    void (*set_bounds)(Fleet *fleet, CacheBounds bounds);

    /* As cache_load() and cache_lease(). */
    void (*load)(Fleet *fleet, const Lookup *lookup, Loaded done, void *data);
    Lease *(*lease)(Fleet *fleet, Tag flight, LoopCall granted, void *data);

    /* A removal is starting here. Until it has been shared, what it removes is not loaded. */
    void (*expect_removal)(Fleet *fleet, Change *removal);

    /* Takes over a change that has been made locally, makes it in the database, and reports it. */
    void (*share)(Fleet *fleet, Change *change);

    /* Finishes the changes in hand, if the database answers. */
    void (*free)(Fleet *fleet);
};

Fleet *fleet_new(Courier *courier, Local *local, Keyring *keyring, const char *state,
                 const char *url, GError **error);
