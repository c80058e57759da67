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

typedef struct Sharing Sharing;
struct Sharing {
    /* Catches up with the others if it can. Fails only for a newer format. */
    bool (*start)(Sharing *sharing, GError **error);
    void (*set_bounds)(Sharing *sharing, CacheBounds bounds);

    /* As cache_load() and cache_lease(). */
    void (*load)(Sharing *sharing, const Lookup *lookup, Loaded done, void *data);
    Lease *(*lease)(Sharing *sharing, Tag flight, LoopCall granted, void *data);

    /* A removal is starting here. Until it has been shared, what it removes is not loaded. */
    void (*expect_removal)(Sharing *sharing, Change *removal);

    /* Takes over a change that has been made locally, makes it in the database, and reports it. */
    void (*share)(Sharing *sharing, Change *change);

    /* Finishes the changes in hand, if the database answers. */
    void (*free)(Sharing *sharing);
};

Sharing *sharing_new(Courier *courier, Local *local, Keyring *keyring, const char *state,
                     const char *url, GError **error);
