#include "store/cache.h"

#include "store/sharing.h"

/* The bodies in transit may take this much disk, or so many times `max-object` if that is more. */
#define SPILL_LIMIT (INT64_C(8) << 30)
enum { SPILL_LIMIT_IN_OBJECTS = 4 };

struct Cache {
    Courier *courier;
    Local *local;
    Keyring *keyring;
    _Atomic(Sharing *) sharing; /* NULL without a shared database */
    int64_t max_object;
};

static void report(void *change)
{
    change_report(change);
}

static void conclude(Cache *cache, Change *change)
{
    if (change->done || change->purged)
        courier_post(cache->courier, report, change, (GDestroyNotify)change_free);
    else
        change_free(change);
}

static void on_written(Change *change, void *data)
{
    Cache *cache = data;
    Sharing *sharing = cache->sharing;

    if (sharing)
        sharing->share(sharing, change);
    else
        conclude(cache, change);
}

static bool start_sharing(Cache *cache, const char *state, const char *database, GError **error)
{
#ifdef HAVE_POSTGRESQL
    cache->sharing =
        sharing_new(cache->courier, cache->local, cache->keyring, state, database, error);
    return cache->sharing && cache->sharing->start(cache->sharing, error);
#else
    (void)cache, (void)state, (void)database;
    return error_set(error, ERROR_INVALID,
                     "this weir was built without PostgreSQL; remove the database setting");
#endif
}

Cache *cache_open(Loop *loop, const char *state, const char *database, CacheBounds bounds,
                  GError **error)
{
    Cache *cache = g_new0(Cache, 1);

    spill_set_folder(state);
    cache->courier = courier_new(loop);
    cache->local = local_open(cache->courier, state, bounds, on_written, cache, error);
    if (cache->local)
        cache->keyring = keyring_open(state);
    if (!cache->local || (database && !start_sharing(cache, state, database, error))) {
        cache_free(cache);
        return NULL;
    }
    cache_set_bounds(cache, bounds);
    return cache;
}

void cache_set_bounds(Cache *cache, CacheBounds bounds)
{
    int64_t largest = MIN(bounds.max_object, INT64_MAX / SPILL_LIMIT_IN_OBJECTS);

    cache->max_object = bounds.max_object;
    spill_set_limit(MAX(SPILL_LIMIT, SPILL_LIMIT_IN_OBJECTS * largest));
    local_set_bounds(cache->local, bounds);
    if (cache->sharing)
        cache->sharing->set_bounds(cache->sharing, bounds);
}

void cache_free(Cache *cache)
{
    if (cache->local)
        local_finish(cache->local);
    if (cache->sharing)
        cache->sharing->free(cache->sharing);
    g_clear_pointer(&cache->local, local_free);
    g_clear_pointer(&cache->keyring, keyring_free);
    courier_dismiss(cache->courier);
    g_free(cache);
}

const DigestKey *cache_secret(const Cache *cache)
{
    return keyring_key(cache->keyring);
}

Found cache_find(Cache *cache, const Lookup *lookup)
{
    return local_find(cache->local, lookup);
}

void cache_load(Cache *cache, const Lookup *lookup, void (*done)(Found found, void *data),
                void *data)
{
    if (cache->sharing)
        cache->sharing->load(cache->sharing, lookup, done, data);
    else
        local_load(cache->local, lookup, done, data);
}

void cache_put(Cache *cache, const Lookup *lookup, Entry *entry, LoopCall done, void *data)
{
    Change *put = change_new(CHANGE_PUT, 0, 0);

    put->entry = entry_ref(entry);
    put->done = done;
    put->data = data;
    if (spool_size(entry->body) > cache->max_object)
        conclude(cache, put);
    else
        local_put(cache->local, lookup, put);
}

static void remove_copies(Cache *cache, Change *removal)
{
    if (cache->sharing)
        cache->sharing->expect_removal(cache->sharing, removal);
    local_remove(cache->local, removal);
}

void cache_invalidate(Cache *cache, Digest url)
{
    remove_copies(cache, change_new(CHANGE_FORGET, tag_of(url), 0));
}

void cache_purge(Cache *cache, const Purge *purge, Purged done, void *data)
{
    Change *removal = change_new(CHANGE_PURGE, 0, 0);

    removal->filter = filter_of_purge(purge, cache_secret(cache));
    removal->purged = done;
    removal->data = data;
    remove_copies(cache, removal);
}

CacheUsage cache_usage(Cache *cache)
{
    return local_usage(cache->local);
}

GPtrArray *cache_recent(Cache *cache, unsigned limit)
{
    return local_recent(cache->local, limit);
}

Lease *cache_lease(Cache *cache, Digest flight, LoopCall granted, void *data)
{
    return cache->sharing ? cache->sharing->lease(cache->sharing, tag_of(flight), granted, data)
                          : NULL;
}

void lease_free(Lease *lease)
{
    lease->free(lease);
}
