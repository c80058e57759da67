/* Invents an origin's limits, and the configs that a careful user would write for them. */
#include "sim.h"

#include "../unit/config/configs.h"

static const char *const urls[PATHS] = {
    "https://one.test/plain",    "https://two.test/ruled/x",  "https://one.test/free",
    "https://one.test/single/1", "https://one.test/single/2", "https://two.test/single/3",
};

static Term *add_term(World *world, TermKind kind, unsigned paths, int64_t count, int64_t span)
{
    Term *term = &world->terms[world->term_count++];

    *term = (Term){kind,
                   paths,
                   (int)count,
                   span,
                   .checks = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                   .charges = g_ptr_array_new()};
    return term;
}

static int64_t some_paces(World *world, int64_t least, int64_t most)
{
    return between(world, least * world->pace, most * world->pace) / MILLISECOND * MILLISECOND;
}

static void add_interval(World *world, GString *text, unsigned paths, int64_t span)
{
    add_term(world, TERM_ROLLING, paths, 1, span);
    g_string_append_printf(text, "interval = %" PRId64 "ms\n", span / MILLISECOND);
}

static void add_rolling(World *world, GString *text, unsigned paths)
{
    int64_t count = between(world, 2, 20), span = some_paces(world, count, 4 * count);

    add_term(world, TERM_ROLLING, paths, count, span);
    g_string_append_printf(text, "quota = %" PRId64 " per %" PRId64 "ms\n", count,
                           span / MILLISECOND);
}

static void add_calendar(World *world, GString *text, unsigned paths)
{
    bool monthly = one_in(world, 5);
    Term *term = add_term(world, monthly ? TERM_MONTHLY : TERM_DAILY, paths, between(world, 3, 40),
                          (monthly ? 31 : 1) * DAY + HOUR);

    /* Not in the small hours, when a change of the clocks makes a time of day ambiguous. */
    term->minute = one_in(world, 3) ? 0 : (int)between(world, 240, 1439);
    g_string_append_printf(text, "quota = %d per %s at %02d:%02d %s\n", term->count,
                           monthly ? "month" : "day", term->minute / 60, term->minute % 60,
                           g_time_zone_get_identifier(world->zone));
}

static char *invent_api(World *world)
{
    const unsigned counted = ALL_PATHS & ~(1U << PATH_FREE);
    GString *text = g_string_new(NULL);
    int64_t concurrency = between(world, 1, 6), choice = between(world, 1, 3);

    add_term(world, TERM_CONCURRENCY, ALL_PATHS, concurrency, 0);
    g_string_append_printf(text, "concurrency = %" PRId64 "\n", concurrency);
    if (choice & 1)
        add_interval(world, text, counted, world->pace);
    else
        g_string_append(text, "interval = 0\n");
    if (choice & 2)
        add_rolling(world, text, counted);
    if (world->has_calendar)
        add_calendar(world, text, counted);
    return g_string_free(text, FALSE);
}

static char *invent_rule(World *world)
{
    GString *text = g_string_new(NULL);

    if (one_in(world, 2))
        add_interval(world, text, 1U << PATH_RULED, some_paces(world, 2, 8));
    if (one_in(world, 2))
        add_rolling(world, text, 1U << PATH_RULED);
    return g_string_free(text, FALSE);
}

/* They all mean the same, under other names, with another `match`, and with the hosts reordered. */
static Config *write_config(const World *world, int variant, const char *api, const char *rule,
                            int64_t single)
{
    g_autofree char *text = g_strdup_printf(
        "timeout = %" PRId64 "ms\nbackoff = %" PRId64 "ms\n"
        "[api a%d]\nurl = https://%s.test\nurl = https://%s.test\n%s"
        "[rule r%d]\napi = a%d\nmatch = /ruled%s\n%s"
        "[rule free]\napi = a%d\nmatch = /free\ncounted = no\n"
        "[rule single]\napi = a%d\nmatch = /single/*\ninterval = %" PRId64 "ms per url\n",
        world->timeout / MILLISECOND, world->backoff / MILLISECOND, variant,
        variant == 1 ? "two" : "one", variant == 1 ? "one" : "two", api, variant, variant,
        variant == 2 ? "*" : "/*", rule, variant, variant, single / MILLISECOND);

    if (variant == 0)
        trace(world, "the config is\n%s", text);
    return config_from(text);
}

void terms_invent(World *world)
{
    static const char *const zones[] = {"UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata"};

    world->has_calendar = one_in(world, 6);
    world->pace = spread(world, 10, world->has_calendar ? 600000 : 120000) * MILLISECOND;
    world->timeout = spread(world, 200, 30000) * MILLISECOND;
    world->backoff = some_paces(world, 1, 5);
    world->zone = g_time_zone_new_identifier(zones[between(world, 0, G_N_ELEMENTS(zones) - 1)]);
    world->paths = one_in(world, 3) ? 1U << PATH_PLAIN : (unsigned)between(world, 1, ALL_PATHS) | 1;

    g_autofree char *api = invent_api(world);
    g_autofree char *rule = invent_rule(world);
    int64_t single = some_paces(world, 2, 20);

    for (int path = PATH_SINGLE; path < PATHS; path++)
        add_term(world, TERM_ROLLING, 1U << path, 1, single);
    for (int i = 0; i < CONFIGS; i++)
        world->configs[i] = write_config(world, i, api, rule, single);
    for (int path = 0; path < PATHS; path++)
        world->requests[path] = request_new("GET", urls[path], &(Fields){0}, NULL);
}

void terms_clear(World *world)
{
    for (int i = 0; i < world->term_count; i++) {
        g_array_unref(world->terms[i].checks);
        g_ptr_array_unref(world->terms[i].charges);
    }
    for (int i = 0; i < CONFIGS; i++)
        config_unref(world->configs[i]);
    for (int path = 0; path < PATHS; path++)
        request_free(world->requests[path]);
    g_time_zone_unref(world->zone);
}

/* Differs between any two periods. It reads the local time, where weir works towards it. */
int64_t term_period(const World *world, const Term *term, int64_t wall)
{
    int interval = g_time_zone_find_interval(world->zone, G_TIME_TYPE_UNIVERSAL, wall / SECOND);
    time_t local = wall / SECOND + g_time_zone_get_offset(world->zone, interval) -
                   term->minute * (MINUTE / SECOND);
    struct tm date;

    if (term->kind == TERM_DAILY)
        return local / (DAY / SECOND);
    gmtime_r(&local, &date);
    return date.tm_year * INT64_C(12) + date.tm_mon;
}
