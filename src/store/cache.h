/*
 * The cache: memory in front of cache.db, and of the shared database if there is one.
 *
 * cache_secret() and cache_find() are for any thread. The rest belongs to the loop's thread, where
 * the callbacks run too. Damage and a full disk cost copies, and are logged rather than returned.
 */
#pragma once

#include "policy/freshness.h"
#include "store/entry.h"
#include "sys/loop.h"

enum { CACHE_VARIANT_LIMIT = 128 }; /* copies of one URL; past it the oldest goes */

typedef struct Cache Cache;

typedef struct {
    int64_t memory, disk, max_object;
} CacheBounds;

/* `database` may be NULL. Fails only if the files are of a newer format, or the like. */
Cache *cache_open(Loop *loop, const char *state, const char *database, CacheBounds bounds,
                  GError **error);
void cache_set_bounds(Cache *cache, CacheBounds bounds);

/* Finishes the writes in hand. Callbacks that are still owed are not made. */
void cache_free(Cache *cache);

/* What this cache's keys are made with. */
const DigestKey *cache_secret(const Cache *cache);

typedef struct {
    Entry *entry;        /* a reference for the caller, or NULL */
    Freshness freshness; /* under the lookup's route */
    bool other_variants; /* the URL has copies, but none is this caller's */
} Found;

/*
 * The newest copy that the lookup selects, fresh or not. It tries memory, and then makes at most a
 * quick read of cache.db. What takes longer to get is found only by cache_load().
 */
Found cache_find(Cache *cache, const Lookup *lookup);

/*
 * Looks everywhere. `lookup` must last until `done`, which may be called before this returns. The
 * result takes in every cache_put() and cache_invalidate() made before `done` is called.
 */
void cache_load(Cache *cache, const Lookup *lookup, void (*done)(Found found, void *data),
                void *data);

/*
 * Stores an entry, whose body is closed, in place of the variants that the lookup selects. It can
 * be found at once. `done` (or NULL) follows, never before this returns, once the entry would
 * outlive kill -9 and other instances can find it, or that has failed. The lookup is not kept.
 */
void cache_put(Cache *cache, const Lookup *lookup, Entry *entry, LoopCall done, void *data);

/* Forgets every variant of a URL, at once. */
void cache_invalidate(Cache *cache, Digest url);

/* Which copies to purge. All zero is every copy; each member that is set narrows it. */
typedef struct {
    /*
     * One URL, with all its variants and the POSTs cached under it. It is found by its key, so it
     * is given with its real credentials, and its parameters in any order.
     */
    const Url *url;
    /*
     * A glob, in which only "*" is special, on whole URLs as they are stored: redacted. One with no
     * "://" may leave out the scheme, and one that starts with "/" the host too.
     */
    const char *glob;
    const Api *api;     /* the hosts of this API */
    Rulebook *rulebook; /* needed with `url` or `api` */
} Purge;

/*
 * `purge` is copied. `done` follows, never before this returns, with the number of copies that
 * went. An error means that some may remain: the shared database could not be reached, say.
 */
typedef void (*Purged)(int64_t count, const GError *error, void *data);
void cache_purge(Cache *cache, const Purge *purge, Purged done, void *data);

typedef struct {
    int64_t entries, bytes; /* in the state folder */
    int64_t memory_entries, memory_bytes;
} CacheUsage;

/* Takes constant time. */
CacheUsage cache_usage(Cache *cache);

typedef struct {
    char *url; /* redacted */
    int status;
    int64_t size;           /* of the body */
    WallTime sent, expires; /* the latter by the rules that held when it was stored */
} Listing;

/* A Listing for each of the `limit` copies stored last, the newest first. */
GPtrArray *cache_recent(Cache *cache, unsigned limit);

/*
 * What cache_load() would find in a state folder, for a process that need not own it. Changes no
 * copy. A folder with no cache, or a damaged one, has nothing; a newer format is an error.
 */
bool cache_inspect(const char *state, const Request *request, const Route *route, Found *found,
                   GError **error);

/* With a shared database, the right to fetch one thing on behalf of all instances. */
typedef struct Lease Lease;

/*
 * NULL if no lease is needed. Otherwise `granted` is called later, once no other instance is
 * fetching `flight` or the database cannot say; the caller should then look in the cache again.
 */
Lease *cache_lease(Cache *cache, Digest flight, LoopCall granted, void *data);

/* Gives a lease up, or stops waiting for it. */
void lease_free(Lease *lease);
