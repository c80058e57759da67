#include "policy/gate/limit.h"

#include "base/units.h"

enum { DAY_SECONDS = 86400, JULIAN_1970 = 719163 };

/* Allows for an origin whose reset is a little early or late by its own Date, or by our clock. */
#define RESET_MARGIN span_minutes(1)

static Limit limit_of_quota(const Quota *quota, const Rule *rule)
{
    Limit limit = {LIMIT_ROLLING, quota->count, quota->window, .text = quota->text, .rule = rule};

    if (quota->kind != QUOTA_ROLLING) {
        limit.kind = quota->kind == QUOTA_DAILY ? LIMIT_DAILY : LIMIT_MONTHLY;
        limit.span = span_add(span_days(quota->kind == QUOTA_DAILY ? 1 : 31), span_hours(1));
        limit.minute = quota->minute;
        limit.zone = quota->zone;
    }
    return limit;
}

static void add_section(GArray *limits, const Limits *section, const Rule *rule)
{
    Limit concurrency = {LIMIT_CONCURRENCY, section->concurrency, .rule = rule};
    Limit interval = {section->per_url ? LIMIT_PER_URL : LIMIT_INTERVAL, 1, section->interval,
                      .rule = rule};

    if (concurrency.count > 0)
        g_array_append_val(limits, concurrency);
    if (interval.span.us > 0)
        g_array_append_val(limits, interval);
    for (guint i = 0; i < section->quotas->len; i++) {
        Limit quota = limit_of_quota(section->quotas->pdata[i], rule);

        g_array_append_val(limits, quota);
    }
}

GArray *limits_of(const Api *api)
{
    GArray *limits = g_array_new(FALSE, FALSE, sizeof(Limit));

    add_section(limits, &api->limits, NULL);
    for (guint i = 0; i < api->routes->len; i++) {
        const Route *route = api->routes->pdata[i];

        if (route->rule)
            add_section(limits, &route->rule->limits, route->rule);
    }
    return limits;
}

const char *limit_match_of(const Rule *rule)
{
    if (!rule)
        return "";
    return rule->match ? rule->match : "*";
}

bool limit_is_quota(const Limit *limit)
{
    return limit->kind >= LIMIT_ROLLING;
}

bool limit_is_calendar(const Limit *limit)
{
    return limit->kind >= LIMIT_DAILY;
}

bool limit_applies(const Limit *limit, const Route *route)
{
    if (limit->rule)
        return limit->rule == route->rule;
    return limit->kind == LIMIT_CONCURRENCY || route->settings.counted;
}

char *limit_describe(const Limit *limit)
{
    if (limit_is_quota(limit))
        return g_strdup_printf("quota = %s", limit->text);
    if (limit->kind == LIMIT_CONCURRENCY)
        return g_strdup_printf("concurrency = %" G_GINT64_FORMAT, limit->count);
    return g_strdup_printf("interval = %s%s", units_format_span(limit->span).text,
                           limit->kind == LIMIT_PER_URL ? " per url" : "");
}

static int64_t offset_at(GTimeZone *zone, int64_t utc)
{
    return g_time_zone_get_offset(zone,
                                  g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, utc));
}

/* Nobody knows which reading an origin takes of a skipped or repeated time, so both count. */
static Reset reset_on(const Limit *limit, int64_t day)
{
    int64_t local = day * DAY_SECONDS + limit->minute * INT64_C(60);
    int64_t by_old = local - offset_at(limit->zone, local - DAY_SECONDS);
    int64_t by_new = local - offset_at(limit->zone, local + DAY_SECONDS);
    bool old_holds = by_old + offset_at(limit->zone, by_old) == local;
    bool new_holds = by_new + offset_at(limit->zone, by_new) == local;

    if (old_holds != new_holds)
        by_old = by_new = old_holds ? by_old : by_new;
    return (Reset){.earliest = {span_seconds(MIN(by_old, by_new)).us},
                   .latest = {span_seconds(MAX(by_old, by_new)).us}};
}

static bool resets_on(const Limit *limit, int64_t day)
{
    GDate date;

    g_date_clear(&date, 1);
    g_date_set_julian(&date, (guint32)MAX(day + JULIAN_1970, 1));
    return limit->kind == LIMIT_DAILY || g_date_get_day(&date) == 1;
}

/* The first reset that surely comes after a send which ended at `end`. */
static WallTime reset_after(const Limit *limit, Reset *cache, WallTime end)
{
    WallTime sought = wall_add(end, RESET_MARGIN);

    if (sought.us < cache->sought.us || sought.us > cache->earliest.us) {
        int64_t day = sought.us / span_days(1).us - 2;

        do {
            while (!resets_on(limit, ++day))
                continue;
            *cache = reset_on(limit, day);
        } while (cache->earliest.us < sought.us);
        cache->sought = sought;
    }
    return cache->latest;
}

static MonoTime calendar_return(const Limit *limit, Reset *cache, Stamp end, WallTime date,
                                const Reading *now)
{
    WallTime reset = reset_after(limit, cache, end.wall);
    Span span = wall_since(reset, end.wall);

    if (date.us != DATE_ABSENT.us)
        span = span_max(span, wall_since(reset_after(limit, cache, date), date));

    MonoTime proven =
        mono_max(elapsed_after(end, span), mono_add(end.at, span_add(span, RESET_MARGIN)));
    MonoTime agreed = mono_add(now->mono, wall_since(wall_add(reset, RESET_MARGIN), now->wall));

    /* Whole seconds, so that a period's slots fall into a few groups however many they are. */
    return (MonoTime){span_seconds(span_ceil_seconds((Span){mono_max(proven, agreed).us})).us};
}

MonoTime limit_return(const Limit *limit, Reset *cache, Stamp end, WallTime date,
                      const Reading *now)
{
    MonoTime whole = elapsed_after(end, limit->span);

    if (!limit_is_calendar(limit) || date.us == DATE_UNKNOWN.us || !mono_before(now->mono, whole))
        return whole;
    return mono_min(whole, calendar_return(limit, cache, end, date, now));
}

Span limit_cycle(const Limit *limit)
{
    if (!limit_is_calendar(limit))
        return elapsed_padded(limit->span);
    return span_subtract(span_days(limit->kind == LIMIT_DAILY ? 1 : 28), span_hours(1));
}
