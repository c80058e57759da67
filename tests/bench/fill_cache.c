/* fill_cache STATE COUNT URL_PREFIX BODY_BYTES: makes GET URL_PREFIX0 and so on hits for a day. */
#include "../unit/config/configs.h"
#include "http/date.h"
#include "policy/storing.h"
#include "store/cache.h"
#include "sys/clock.h"

#include <stdio.h>

enum { PUTS_AT_ONCE = 2000 };

static void stop(void *loop)
{
    loop_stop(loop);
}

static void put(Cache *cache, const Config *config, const char *url, Spool *body, Loop *to_stop)
{
    g_auto(Fields) fields = {0};
    g_autoptr(Request) request = request_new("GET", url, &fields, NULL);
    const Route *route = route_of(config, url);
    Lookup lookup = {request, route, cache_secret(cache),
                     key_of(cache_secret(cache), request, route)};
    Forward forward = forward_plan(request, route, NULL, "weir");

    fields_add(&fields, "Content-Type", "application/json");
    fields_add(&fields, "Cache-Control", "max-age=86400");
    g_autoptr(Entry) entry =
        entry_new(storing_describe(&lookup, &forward, &(Evidence){200, &fields, {0}},
                                   clock_moment(), SPAN_ZERO),
                  body);
    cache_put(cache, &lookup, entry, to_stop ? stop : NULL, to_stop);
    forward_clear(&forward);
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fprintf(stderr, "usage: fill_cache STATE COUNT URL_PREFIX BODY_BYTES\n");
        return 2;
    }

    uint64_t count = g_ascii_strtoull(argv[2], NULL, 10),
             size = g_ascii_strtoull(argv[4], NULL, 10);
    g_autofree char *bytes = g_strnfill(size, 'x');
    g_autoptr(Spool) body = spool_of(bytes, size);
    g_autoptr(Config) config = config_from("");
    g_autoptr(Loop) loop = loop_new(NULL);
    g_autoptr(GError) error = NULL;
    CacheBounds bounds = {config->memory, INT64_C(1) << 50, config->max_object};

    g_mkdir_with_parents(argv[1], 0700);
    Cache *cache = cache_open(loop, argv[1], NULL, bounds, &error);
    g_assert_no_error(error);
    for (uint64_t i = 0; i < count; i++) {
        g_autofree char *url = g_strdup_printf("%s%" G_GUINT64_FORMAT, argv[3], i);
        bool waits = (i + 1) % MAX(PUTS_AT_ONCE / (size / 4096 + 1), 1) == 0;

        put(cache, config, url, body, waits ? loop : NULL);
        if (waits)
            loop_run(loop);
    }
    cache_free(cache);
    return 0;
}
