/* A request as the dispatcher holds it. */
#include "proxy/dispatch_private.h"

static void read_under_current_rules(Errand *errand, Dispatch *dispatch)
{
    Lookup *lookup = &errand->lookup;

    g_clear_pointer(&errand->config, config_unref);
    errand->config = config_ref(dispatch->config);
    lookup->request = errand->request;
    lookup->route = rulebook_route(errand->config->rulebook, &errand->request->url);
    lookup->secret = cache_secret(dispatch->cache);
    lookup->key = key_of(lookup->secret, errand->request, lookup->route);
    errand->cached = errand->cached && key_is_cacheable(errand->request, &lookup->route->settings);
}

void errand_init(Errand *errand, Dispatch *dispatch, const Request *request, Spool *body,
                 bool may_cache)
{
    *errand = (Errand){.request = request_copy(request),
                       .body = body ? spool_ref(body) : NULL,
                       .cached = may_cache};
    read_under_current_rules(errand, dispatch);
}

void errand_clear(Errand *errand)
{
    errand_set_found(errand, (Found){0});
    g_clear_pointer(&errand->body, spool_unref);
    config_unref(errand->config);
    request_free(errand->request);
}

bool errand_has_key(const Errand *errand, const Key *key)
{
    const Key *own = &errand->lookup.key;

    return digest_equal(own->url, key->url) && digest_equal(own->credentials, key->credentials) &&
           digest_equal(own->headers, key->headers);
}

void errand_update(Errand *errand, Dispatch *dispatch)
{
    if (errand->config == dispatch->config)
        return;
    read_under_current_rules(errand, dispatch);
    errand_set_found(errand,
                     errand->cached ? cache_find(dispatch->cache, &errand->lookup) : (Found){0});
}

void errand_set_found(Errand *errand, Found found)
{
    g_clear_pointer(&errand->found.entry, entry_unref);
    errand->found = found;
}
