#include "policy/watch.h"

#include "policy/demand.h"
#include "policy/poll.h"
#include "policy/redaction.h"
#include "policy/schedule.h"

/* Origins publish a little late, and are at their busiest on the moment itself. */
#define JITTER_LEAST span_seconds(1)
#define JITTER_RANGE span_seconds(3)

/* An age is read from two clocks, so it places a moment only roughly. */
#define AGE_ERROR span_millis(500)

#define RETRY_FIRST span_seconds(5)
#define RETRY_LONGEST span_hours(1)

static Span span_times(Span span, unsigned count)
{
    return span.us > SPAN_FOREVER.us / MAX(count, 1) ? SPAN_FOREVER : (Span){span.us * count};
}

static Span limits_period(const Limits *limits, unsigned crowd)
{
    Span period = span_times(limits->interval, limits->per_url ? 1 : crowd);

    for (unsigned i = 0; i < limits->quotas->len; i++) {
        const Quota *quota = limits->quotas->pdata[i];
        Span share = {demand_quota_period(quota).us / MAX(quota->count, 1)};

        period = span_max(period, span_times(share, crowd));
    }
    return period;
}

Span watch_period(const Route *route, Crowd crowd)
{
    Span of_api = limits_period(&route->api->limits, crowd.api);
    Span of_rule = route->rule ? limits_period(&route->rule->limits, crowd.rule) : SPAN_ZERO;

    return route->settings.counted ? span_max(of_api, of_rule) : of_rule;
}

/* Counted from when the last fetch was sent, as are the next two. */
static Span pattern_pause(const Schedule *schedule, Span period, const WatchFacts *facts,
                          WallTime now, double chance)
{
    Span lifetime = facts->freshness->lifetime;

    if (lifetime.us <= 0) /* inside a range with no throttle */
        return span_max(period, JITTER_LEAST);

    WallTime stale = wall_add(now, span_subtract(lifetime, facts->age));
    WallTime before = {stale.us - AGE_ERROR.us}, after = wall_add(stale, AGE_ERROR);
    Span jitter = {JITTER_LEAST.us + (int64_t)(chance * (double)JITTER_RANGE.us)};

    return schedule_predates(schedule, before, after) ? span_add(lifetime, jitter) : lifetime;
}

/* Failures must not eat the quota, nor make the watch sleep through the pattern's next moment. */
static Span retry_pause(const Schedule *schedule, Span period, const WatchFacts *facts,
                        WallTime now)
{
    unsigned doublings = MIN(MAX(facts->failures, 1) - 1, 16);
    Span backoff = span_min(span_times(RETRY_FIRST, 1U << doublings), RETRY_LONGEST);
    WallTime sent = {now.us - facts->age.us};
    Span by_pattern = wall_since(schedule_stale_from(schedule, sent), sent);

    return span_min(span_max(backoff, period), span_max(by_pattern, JITTER_LEAST));
}

/* An origin that says how long its answer holds is not asked again sooner. */
static Span steady_pause(Span period, const Freshness *freshness)
{
    Span promised =
        freshness && freshness->decider == DECIDED_BY_ORIGIN ? freshness->lifetime : SPAN_ZERO;

    return span_max(period.us > 0 ? period : WATCH_DEFAULT_PERIOD, promised);
}

Span watch_delay(const Settings *settings, Span period, const WatchFacts *facts, WallTime now,
                 double chance)
{
    Span pause;

    if (span_is_forever(facts->age))
        return SPAN_ZERO;
    if (settings->fresh != FRESH_SCHEDULED)
        pause = steady_pause(period, facts->freshness);
    else if (facts->freshness != NULL)
        pause = pattern_pause(settings->schedule, period, facts, now, chance);
    else
        pause = retry_pause(settings->schedule, period, facts, now);
    return span_max(span_subtract(pause, facts->age), SPAN_ZERO);
}

static bool is_readers_own(const Field *field, const void *settings)
{
    static const uint64_t directions = FIELD_BIT(FIELD_CACHE_CONTROL) | FIELD_BIT(FIELD_PRAGMA) |
                                       FIELD_BIT(FIELD_MAX_FORWARDS) | FIELD_BIT(FIELD_VIA) |
                                       FIELD_BIT(FIELD_HOST) | FIELD_BIT(FIELD_WEIR_TOKEN) |
                                       FIELD_BIT(FIELD_WEIR_WAIT);

    if (field->id == FIELD_CONTENT_TYPE) /* some clients send it with every GET, and it selects */
        return false;
    return (FIELD_BIT(field->id) & directions) || poll_field_is_particular(field, NULL) ||
           redaction_is_credential_header(field->name, settings);
}

Fields watch_fields(const Request *reader, const Settings *settings)
{
    Fields fields = fields_copy(&reader->fields);

    fields_remove_hop_by_hop(&fields);
    fields_remove_if(&fields, is_readers_own, settings);
    return fields;
}
