#include "policy/rulebook.h"

#include <stdatomic.h>

enum { STACK_ROOM = 4096 };

/* One API's hold on a port of a host, or on all of them. */
typedef struct Claim {
    uint16_t port;
    const Api *api;
    struct Claim *next; /* on the same host */
} Claim;

struct Rulebook {
    Pool *pool;
    const Api *defaults;
    GPtrArray *apis;
    GHashTable *claims; /* by host; its keys come from the config, so clients cannot crowd it */
    GHashTable *names;
};

static guint hash_name(gconstpointer key)
{
    const Text *name = key;
    guint hash = 0;

    for (size_t i = 0; i < name->size; i++)
        hash = hash * 33 + (unsigned char)(name->data[i] | ' ');
    return hash;
}

static gboolean equal_names(gconstpointer left, gconstpointer right)
{
    const Text *a = left, *b = right;

    return a->size == b->size && g_ascii_strncasecmp(a->data, b->data, a->size) == 0;
}

Rulebook *rulebook_new(void)
{
    Rulebook *rulebook = g_atomic_rc_box_new0(Rulebook);

    rulebook->pool = pool_new();
    rulebook->apis = pool_list(rulebook->pool);
    rulebook->claims = g_hash_table_new(g_str_hash, g_str_equal);
    rulebook->names = g_hash_table_new_full(hash_name, equal_names, g_free, NULL);
    return rulebook;
}

Pool *rulebook_pool(Rulebook *rulebook)
{
    return rulebook->pool;
}

Rulebook *rulebook_ref(Rulebook *rulebook)
{
    return g_atomic_rc_box_acquire(rulebook);
}

static void rulebook_clear(void *data)
{
    Rulebook *rulebook = data;

    g_hash_table_unref(rulebook->claims);
    g_hash_table_unref(rulebook->names);
    pool_free(rulebook->pool);
}

void rulebook_unref(Rulebook *rulebook)
{
    g_atomic_rc_box_release_full(rulebook, rulebook_clear);
}

uint16_t api_claimed_port(const Url *url)
{
    return url->origin.port == (url->origin.https ? 443 : 80) ? 0 : url->origin.port;
}

static void index_routes(Rulebook *rulebook, Api *api)
{
    static atomic_uint_least64_t last_serial;
    g_autoptr(GPtrArray) matches = g_ptr_array_new();

    for (unsigned i = 0; i < api->routes->len; i++) {
        Route *route = api->routes->pdata[i];

        route->serial = ++last_serial;
        if (route->rule)
            g_ptr_array_add(matches, (void *)route->rule->pattern);
    }
    api->index =
        pool_keep(rulebook->pool, match_index_new(matches), (GDestroyNotify)match_index_free);
}

void rulebook_add(Rulebook *rulebook, Api *api)
{
    index_routes(rulebook, api);
    if (!api->name) {
        rulebook->defaults = api;
        return;
    }

    Text name = text_of(api->name);
    g_ptr_array_add(rulebook->apis, api);
    g_hash_table_insert(rulebook->names, g_memdup2(&name, sizeof name), api);
    for (unsigned i = 0; i < api->urls->len; i++) {
        Url *url = api->urls->pdata[i];
        Claim *claim = pool_zeroed(rulebook->pool, sizeof(Claim));

        *claim = (Claim){api_claimed_port(url), api,
                         g_hash_table_lookup(rulebook->claims, url->origin.host)};
        g_hash_table_insert(rulebook->claims, url->origin.host, claim);
    }
}

const Api *rulebook_api_of(const Rulebook *rulebook, const char *host, uint16_t port)
{
    const Api *api = rulebook->defaults;

    if (rulebook->apis->len == 0)
        return api;
    for (Claim *claim = g_hash_table_lookup(rulebook->claims, host); claim; claim = claim->next) {
        if (claim->port == port)
            return claim->api;
        if (claim->port == 0)
            api = claim->api;
    }
    return api;
}

const Api *rulebook_api_named(const Rulebook *rulebook, Text name)
{
    return g_hash_table_lookup(rulebook->names, &name);
}

const GPtrArray *rulebook_apis(const Rulebook *rulebook)
{
    return rulebook->apis;
}

const Api *rulebook_defaults(const Rulebook *rulebook)
{
    return rulebook->defaults;
}

char *api_url(const Api *api, const char *rest)
{
    const Url *first = api->urls->pdata[0];
    g_autofree char *base = url_format(first);

    return g_strconcat(base, rest + (first->path.size == 1 && *rest == '/'), NULL);
}

bool api_trusts(const Api *api, const Origin *origin)
{
    for (unsigned i = 0; i < api->urls->len; i++) {
        const Url *url = api->urls->pdata[i];

        if (origin_equal(&url->origin, origin))
            return true;
    }
    return false;
}

static const Route *first_route(const Api *api, const Subject *subject)
{
    return api->routes->pdata[match_index_find(api->index, subject)];
}

static int strictness(const Route *route)
{
    const Limits *own = route->rule ? &route->rule->limits : NULL;

    return 2 * route->settings.counted +
           (own && (own->interval.us > 0 || own->quotas->len > 0 || own->concurrency > 0));
}

/*
 * Origins differ on whether "/a/../b", "//b" and "/a%2F..%2Fb" are "/b". Most say so, but if the
 * other reading has the stricter rule, that one is the safe guess.
 */
static const Route *route_odd_path(const Api *api, Subject subject, char *room)
{
    subject.path = glob_decode(subject.path, false, room);

    const Route *as_spelt = first_route(api, &subject);
    subject.path.size = match_resolve_path(room, subject.path.size);

    const Route *resolved = first_route(api, &subject);
    return strictness(as_spelt) > strictness(resolved) ? as_spelt : resolved;
}

const Route *rulebook_route(const Rulebook *rulebook, const Url *url)
{
    const Api *api = rulebook_api_of(rulebook, url->origin.host, url->origin.port);

    if (api->routes->len == 1)
        return api->routes->pdata[0];

    char small[STACK_ROOM];
    size_t needed = url->query.size + url->path.size;
    char *large = needed > sizeof small ? g_malloc(needed) : NULL;
    Subject subject = {url, url->path, large ? large : small};
    const Route *route = match_path_is_odd(url->path)
                             ? route_odd_path(api, subject, subject.scratch + url->query.size)
                             : first_route(api, &subject);

    if (large)
        g_free(large);
    return route;
}
