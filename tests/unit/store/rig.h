/* A cache in a temporary folder, with calls that wait for their results. */
#pragma once

#include "../policy/callers.h"
#include "folders.h"
#include "store/cache.h"
#include "sys/clock.h"

#define FRESH "Cache-Control: max-age=3600"
#define CHEAP "interval = 0\n"
#define COSTLY "interval = 1s\n"

enum { KIB = 1 << 10, MIB = 1 << 20, LARGE = MIB + 5000 };

typedef struct {
    Folder *state;
    char *db;
    Loop *loop;
    CacheBounds bounds;
    Cache *cache;
    Config *config;
    Found found;
    int64_t purged;
    bool purge_failed;
} Rig;

static inline void rig_open(Rig *rig)
{
    g_autoptr(GError) error = NULL;

    rig->cache = cache_open(rig->loop, rig->state, NULL, rig->bounds, &error);
    g_assert_no_error(error);
}

static inline void rig_close(Rig *rig)
{
    g_clear_pointer(&rig->cache, cache_free);
}

static inline void rig_restart(Rig *rig)
{
    rig_close(rig);
    rig_open(rig);
}

static inline void rig_configure(Rig *rig, const char *config)
{
    g_clear_pointer(&rig->config, config_unref);
    rig->config = config_from(config);
}

static inline Rig *rig_bounded(const char *config, int64_t memory, int64_t disk)
{
    Rig *rig = g_new0(Rig, 1);

    rig->state = folder_new();
    rig->db = g_build_filename(rig->state, "cache.db", NULL);
    rig->loop = loop_new(NULL);
    rig->bounds = (CacheBounds){memory, disk, 4 * MIB};
    rig_configure(rig, config);
    rig_open(rig);
    return rig;
}

static inline Rig *rig_new(const char *config)
{
    return rig_bounded(config, 64 * MIB, 64 * MIB);
}

static inline void rig_free(Rig *rig)
{
    rig_close(rig);
    loop_free(rig->loop);
    config_unref(rig->config);
    folder_free(rig->state);
    g_free(rig->db);
    g_free(rig);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)

/* `post` is the body of a POST, or NULL for a GET. */
static inline Caller *rig_caller(Rig *rig, const char *url, const char *lines, const char *post)
{
    g_auto(Fields) fields = fields_from(lines);
    Caller *caller = g_new0(Caller, 1);
    const Route *route = route_of(rig->config, url);
    const DigestKey *secret = cache_secret(rig->cache);

    caller->config = config_ref(rig->config);
    caller->request = request_new(post ? "POST" : "GET", url, &fields, NULL);
    if (post) {
        caller->request->body_size = (int64_t)strlen(post);
        caller->request->body = digest_of(NULL, post, strlen(post));
    }
    caller->lookup =
        (Lookup){caller->request, route, secret, key_of(secret, caller->request, route)};
    return caller;
}

/* `size` bytes that end in `text`, as they would come from an origin. */
static inline Spool *body_of(const char *text, size_t size, bool plain)
{
    g_autofree char *padding = g_strnfill(size - strlen(text), '.');
    Spool *body = spool_new();

    if (plain)
        spool_allow_plain(body);
    g_assert_true(spool_append(body, padding, strlen(padding), NULL));
    g_assert_true(spool_append(body, text, strlen(text), NULL));
    spool_finish(body);
    return body;
}

static inline void rig_stop(void *rig)
{
    loop_stop(((Rig *)rig)->loop);
}

static inline void rig_put(Rig *rig, const Caller *caller, const char *lines, Spool *body,
                           bool wait)
{
    g_autoptr(Entry) entry = entry_new(answer_at(caller, clock_moment(), 200, lines, ""), body);

    cache_put(rig->cache, &caller->lookup, entry, wait ? rig_stop : NULL, rig);
    if (wait)
        loop_run(rig->loop);
}

static inline void store_sized(Rig *rig, const char *url, const char *request, const char *response,
                               const char *text, size_t size)
{
    g_autoptr(Caller) caller = rig_caller(rig, url, request, NULL);
    g_autoptr(Spool) body = body_of(text, size, !*request);

    rig_put(rig, caller, response, body, true);
}

static inline void store(Rig *rig, const char *url, const char *text)
{
    store_sized(rig, url, "", FRESH, text, strlen(text));
}

static inline void rig_on_found(Found found, void *rig)
{
    ((Rig *)rig)->found = found;
    rig_stop(rig);
}

static inline Found rig_load(Rig *rig, const Caller *caller)
{
    cache_load(rig->cache, &caller->lookup, rig_on_found, rig);
    loop_run(rig->loop);
    return rig->found;
}

/* The text that the body ends in, good until the next call, or NULL. Takes the entry's reference.
 */
static inline const char *text_in(Found found)
{
    static _Thread_local char ending[64];
    g_autoptr(Entry) entry = found.entry;

    if (!entry)
        return NULL;

    g_autoptr(GBytes) bytes = spool_peek(entry->body, false, SIZE_MAX);
    g_autofree char *text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_assert_cmpint(g_bytes_get_size(bytes), ==, spool_size(entry->body));
    g_strlcpy(ending, text + strspn(text, "."), sizeof ending);
    return ending;
}

static inline const char *load_as(Rig *rig, const char *url, const char *request)
{
    g_autoptr(Caller) caller = rig_caller(rig, url, request, NULL);

    return text_in(rig_load(rig, caller));
}

static inline const char *load(Rig *rig, const char *url)
{
    return load_as(rig, url, "");
}

static inline void invalidate(Rig *rig, const char *url)
{
    g_autoptr(Caller) caller = rig_caller(rig, url, "", NULL);

    cache_invalidate(rig->cache, caller->lookup.key.url);
}

static inline void rig_on_purged(int64_t count, const GError *error, void *data)
{
    Rig *rig = data;

    rig->purged = count;
    rig->purge_failed = error != NULL;
    rig_stop(rig);
}

static inline int64_t purge(Rig *rig, Purge what)
{
    what.rulebook = rig->config->rulebook;
    cache_purge(rig->cache, &what, rig_on_purged, rig);
    loop_run(rig->loop);
    return rig->purged;
}

/* Returns once the writer has had a turn at all that came before, its eviction included. */
static inline void settle(Rig *rig)
{
    Url nowhere;

    url_parse("https://nowhere.test/", &nowhere, NULL);
    for (int turn = 0; turn < 2; turn++)
        purge(rig, (Purge){.url = &nowhere});
}

static inline const char *url_numbered(const char *host, int number)
{
    static char url[64];

    g_snprintf(url, sizeof url, "https://%s/%d", host, number);
    return url;
}

/* Stores URLs 0 to count - 1, each with its own URL for its text. */
static inline void fill(Rig *rig, const char *host, int count, const char *response, size_t size)
{
    for (int i = 0; i < count; i++) {
        const char *url = url_numbered(host, i);
        g_autoptr(Caller) caller = rig_caller(rig, url, "", NULL);
        g_autoptr(Spool) body = body_of(url, size, true);

        rig_put(rig, caller, response, body, i % 20 == 0 || i == count - 1);
    }
    settle(rig);
}

/* How many of those can be loaded. Each must be right. */
static inline int count_kept(Rig *rig, const char *host, int count)
{
    int kept = 0;

    for (int i = 0; i < count; i++) {
        const char *url = url_numbered(host, i), *text = load(rig, url);

        g_assert_true(!text || strcmp(text, url) == 0);
        kept += text != NULL;
    }
    return kept;
}
