#include "proxy/dispatch_private.h"

Dispatch *dispatch_open(Loop *loop, Config *config, const GPtrArray *listeners, GError **error)
{
    CacheBounds bounds = {config->memory, config->disk, config->max_object};
    Dispatch *dispatch = g_new0(Dispatch, 1);

    dispatch->loop = loop;
    dispatch->config = config_ref(config);
    dispatch->via = g_strdup_printf("weir-%08x", g_random_int());
    dispatch->joinable = g_hash_table_new(digest_table_hash, digest_table_equal);
    dispatch->by_url = g_hash_table_new_full(digest_table_hash, digest_table_equal, NULL, g_free);

    dispatch->keeper = keeper_open(loop, config->state, config->database, config->rulebook,
                                   config->clock_trusted, error);
    if (dispatch->keeper)
        dispatch->cache = cache_open(loop, config->state, config->database, bounds, error);
    if (dispatch->cache)
        dispatch->origins = origins_new(loop, listeners, error);
    if (!dispatch->origins)
        g_clear_pointer(&dispatch, dispatch_free);
    return dispatch;
}

void dispatch_reload(Dispatch *dispatch, Config *config)
{
    g_autoptr(Config) old = dispatch->config;

    dispatch->config = config_ref(config);
    keeper_reload(dispatch->keeper, config->rulebook, config->clock_trusted);
    cache_set_bounds(dispatch->cache,
                     (CacheBounds){config->memory, config->disk, config->max_object});
    /* A stale copy may be fresh under the new rules. */
    for (GList *link = dispatch->flights.head; link; link = link->next)
        if (((Flight *)link->data)->state != FLIGHT_SENT)
            flight_look_again(link->data);
}

void dispatch_drain(Dispatch *dispatch)
{
    dispatch->draining = true;
    for (GList *link = dispatch->flights.head; link; link = link->next) {
        Flight *flight = link->data;
        if (flight->state == FLIGHT_SENT)
            continue;
        flight->is_refresh = false;
        flight_visit(flight, waiter_screen);
        timer_soon(&flight->settle);
    }
}

bool dispatch_is_busy(const Dispatch *dispatch)
{
    return dispatch->flights.length > 0 || dispatch->waiters.length > 0;
}

void dispatch_free(Dispatch *dispatch)
{
    dispatch->closing = true;
    for (GList *link = dispatch->flights.head; link; link = link->next)
        flight_abandon(link->data);
    g_clear_pointer(&dispatch->origins, origins_free);
    g_clear_pointer(&dispatch->keeper, keeper_free);
    g_clear_pointer(&dispatch->cache, cache_free);
    loop_flush(dispatch->loop);

    /* What is left was waiting for the ledger or the cache. */
    while (dispatch->waiters.head)
        waiter_free(dispatch->waiters.head->data);
    while (dispatch->flights.head)
        flight_free(dispatch->flights.head->data);
    g_hash_table_unref(dispatch->by_url);
    g_hash_table_unref(dispatch->joinable);
    config_unref(dispatch->config);
    g_free(dispatch->via);
    g_free(dispatch);
}

const char *dispatch_via(const Dispatch *dispatch)
{
    return dispatch->via;
}

Origins *dispatch_origins(const Dispatch *dispatch)
{
    return dispatch->origins;
}

Loop *dispatch_loop(const Dispatch *dispatch)
{
    return dispatch->loop;
}

Config *dispatch_config(const Dispatch *dispatch)
{
    return dispatch->config;
}

Keeper *dispatch_keeper(const Dispatch *dispatch)
{
    return dispatch->keeper;
}

Cache *dispatch_cache(const Dispatch *dispatch)
{
    return dispatch->cache;
}

unsigned dispatch_waiting(const Dispatch *dispatch)
{
    return dispatch->waiters.length;
}
