#include "store/cache.h"

#include "store/local.h"
#include "store/secret.h"

/* The bodies in transit may take this much disk, or so many times `max-object` if that is more. */
#define SPILL_LIMIT (INT64_C(8) << 30)
enum { SPILL_LIMIT_IN_OBJECTS = 4 };

struct Cache {
    Courier *courier;
    Local *local;
    DigestKey secret;
    int64_t max_object;
};

static void report(void *data)
{
    Change *change = data;

    if (change->purged)
        change->purged(change->count, change->error, change->data);
    else
        change->done(change->data);
}

static void conclude(Change *change, void *data)
{
    Cache *cache = data;

    if (change->kind == CHANGE_FORGET)
        local_unbar(cache->local, change->label.url);
    if (change->done || change->purged)
        courier_post(cache->courier, report, change, (GDestroyNotify)change_free);
    else
        change_free(change);
}

static void start_purge(Cache *cache, Filter *filter, Purged done, void *data)
{
    Change *purge = change_new(CHANGE_PURGE, 0, 0);

    purge->filter = filter;
    purge->purged = done;
    purge->data = data;
    local_purge(cache->local, purge);
}

Cache *cache_open(Loop *loop, const char *state, const char *database G_GNUC_UNUSED,
                  CacheBounds bounds, GError **error)
{
    Cache *cache = g_new0(Cache, 1);
    Secret secret;

    spill_set_folder(state);
    cache->courier = courier_new(loop);
    cache->local = local_open(cache->courier, state, bounds, conclude, cache, error);
    if (!cache->local) {
        cache_free(cache);
        return NULL;
    }
    cache_set_bounds(cache, bounds);
    if (!secret_load(state, &secret)) {
        secret = secret_new();
        secret_save(state, &secret);
    }
    cache->secret = digest_key(secret.bytes);
    return cache;
}

void cache_set_bounds(Cache *cache, CacheBounds bounds)
{
    int64_t largest = MIN(bounds.max_object, INT64_MAX / SPILL_LIMIT_IN_OBJECTS);

    cache->max_object = bounds.max_object;
    spill_set_limit(MAX(SPILL_LIMIT, SPILL_LIMIT_IN_OBJECTS * largest));
    local_set_bounds(cache->local, bounds);
}

void cache_free(Cache *cache)
{
    if (cache->local) {
        local_finish(cache->local);
        local_free(cache->local);
    }
    courier_dismiss(cache->courier);
    g_free(cache);
}

const DigestKey *cache_secret(const Cache *cache)
{
    return &cache->secret;
}

Found cache_find(Cache *cache, const Lookup *lookup)
{
    return local_find(cache->local, lookup);
}

void cache_load(Cache *cache, const Lookup *lookup, void (*done)(Found found, void *data),
                void *data)
{
    local_load(cache->local, lookup, done, data);
}

void cache_put(Cache *cache, const Lookup *lookup, Entry *entry, LoopCall done, void *data)
{
    Change *put = change_new(CHANGE_PUT, 0, 0);

    put->entry = entry_ref(entry);
    put->done = done;
    put->data = data;
    if (spool_size(entry->body) > cache->max_object)
        conclude(put, cache);
    else
        local_put(cache->local, lookup, put);
}

void cache_invalidate(Cache *cache, Digest url)
{
    local_forget(cache->local, change_new(CHANGE_FORGET, tag_of(url), 0));
}

void cache_purge(Cache *cache, const Purge *purge, Purged done, void *data)
{
    start_purge(cache, filter_of_purge(purge, cache_secret(cache)), done, data);
}

CacheUsage cache_usage(Cache *cache)
{
    return local_usage(cache->local);
}

GPtrArray *cache_recent(Cache *cache, unsigned limit)
{
    return local_recent(cache->local, limit);
}

Lease *cache_lease(Cache *cache G_GNUC_UNUSED, Digest flight G_GNUC_UNUSED,
                   LoopCall granted G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return NULL;
}

void lease_free(Lease *lease)
{
    g_free(lease);
}
