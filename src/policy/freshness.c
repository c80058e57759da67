#include "policy/freshness.h"

#include "http/date.h"
#include "http/directives.h"
#include "http/gzip.h"
#include "http/status.h"
#include "policy/schedule.h"
#include "policy/upstream.h"

/* How long to keep what a cache nearer the origin made before the data changed. */
#define PREDATED_LIFETIME span_minutes(5)

/* An API's Last-Modified says little about its next change. */
#define HEURISTIC_LIMIT span_minutes(1)

/* In whole seconds, like the dates that it is compared with. */
static WallTime received_at(const Copy *copy)
{
    Span since_1970 = {wall_add(copy->sent.wall, copy->delay).us};

    return (WallTime){span_seconds(span_floor_seconds(since_1970)).us};
}

static bool parse_date(const Copy *copy, FieldId id, WallTime *time)
{
    return date_parse(fields_get(&copy->fields, id), copy->sent.wall, time);
}

static WallTime date_of(const Copy *copy)
{
    WallTime date;

    return parse_date(copy, FIELD_DATE, &date) ? date : received_at(copy);
}

/* RFC 9111 4.2.3, but as of `sent`, so the delay is part of the time that passes from there. */
static Span initial_age_of(const Copy *copy)
{
    Span apparent = wall_since(received_at(copy), date_of(copy));

    return span_max(directives_age(&copy->fields), span_subtract(apparent, copy->delay));
}

/* RFC 9111 5.3: an invalid date is in the past. Of several, the earliest counts. */
static Span lifetime_by_expires(const Copy *copy)
{
    Span lifetime = SPAN_FOREVER;
    WallTime date = date_of(copy), expires;

    for (unsigned i = 0; i < copy->fields.count; i++) {
        const Field *field = &copy->fields.items[i];

        if (field->id != FIELD_EXPIRES)
            continue;
        if (!date_parse(field->value.data, copy->sent.wall, &expires))
            return SPAN_ZERO;
        lifetime = span_min(lifetime, wall_since(expires, date));
    }
    return lifetime;
}

/* RFC 9111 4.2.1. False if the origin gave none. */
static bool explicit_lifetime(const Copy *copy, const Directives *directives, Span *lifetime)
{
    if (directives->s_maxage.given)
        *lifetime = directives->s_maxage.span;
    else if (directives->max_age.given)
        *lifetime = directives->max_age.span;
    else if (fields_have(&copy->fields, FIELD_EXPIRES))
        *lifetime = lifetime_by_expires(copy);
    else
        return false;
    return true;
}

/* RFC 9111 4.2.2. */
static Span heuristic_lifetime(const Copy *copy)
{
    WallTime modified;

    if (!parse_date(copy, FIELD_LAST_MODIFIED, &modified))
        return SPAN_ZERO;
    return span_min((Span){wall_since(date_of(copy), modified).us / 10}, HEURISTIC_LIMIT);
}

bool freshness_is_storable(const Copy *copy)
{
    Directives directives = directives_of(&copy->fields);
    Span lifetime;

    if (directives.is_private || fields_have_member(&copy->fields, FIELD_VARY, "*") ||
        (directives.must_understand ? !status_is_understood(copy->status) : directives.no_store))
        return false;
    return directives.is_public || status_is_cacheable_by_default(copy->status) ||
           explicit_lifetime(copy, &directives, &lifetime);
}

static Span lifetime_by_rule(const Copy *copy, const Settings *settings)
{
    WallTime sent = copy->sent.wall;
    Span age = directives_age(&copy->fields);

    if (settings->fresh == FRESH_NEVER || (!copy->is_data && copy->rechecking_since.us == 0))
        return SPAN_ZERO;

    Span lifetime = wall_since(schedule_stale_from(settings->schedule, sent), sent);
    if (copy->rechecking_since.us != 0)
        lifetime = span_min(lifetime, settings->recheck_every);
    if (age.us > 0 && schedule_predates(settings->schedule, (WallTime){sent.us - age.us}, sent))
        lifetime = span_min(lifetime, PREDATED_LIFETIME);
    return lifetime;
}

/* The rule says when the data changes, so only a failure excuses a copy from before that. */
static void decide_by_rule(Freshness *freshness, const Copy *copy, const Settings *settings)
{
    freshness->decider = DECIDED_BY_RULE;
    freshness->lifetime = lifetime_by_rule(copy, settings);
    freshness->forbids_stale = !copy->is_data;
    if (settings->fresh == FRESH_SCHEDULED)
        freshness->if_error = directives_of(&copy->fields).stale_if_error.span;
}

/* A copy that a rule has stored may come here after a reload, so what is unstorable is checked. */
static void decide_by_origin(Freshness *freshness, const Copy *copy, const Settings *settings)
{
    Directives directives = directives_of(&copy->fields);
    bool unusable =
        directives.no_cache || copy->rechecking_since.us != 0 || !freshness_is_storable(copy);
    Span lifetime = SPAN_ZERO;

    freshness->decider = DECIDED_BY_ORIGIN;
    freshness->while_revalidating = directives.stale_while_revalidate.span;
    freshness->if_error = directives.stale_if_error.span;
    freshness->forbids_stale = unusable || directives.must_revalidate ||
                               directives.proxy_revalidate || directives.s_maxage.given;
    freshness->forbids_authorized =
        !directives.is_public && !directives.must_revalidate && !directives.s_maxage.given;
    freshness->forbids_decoding =
        directives.no_transform && copy->asked_gzip && gzip_is_used(&copy->fields);

    if (unusable)
        return;
    if (explicit_lifetime(copy, &directives, &lifetime)) {
        freshness->lifetime = span_subtract(lifetime, freshness->initial_age);
    } else if (settings->interval.us == 0) {
        freshness->lifetime = span_subtract(heuristic_lifetime(copy), freshness->initial_age);
    } else if (copy->is_data) {
        freshness->decider = DECIDED_BY_INTERVAL;
        freshness->lifetime = span_add(copy->delay, settings->interval); /* as the gate counts */
    }
}

Freshness freshness_of(const Copy *copy, const Settings *settings)
{
    Freshness freshness = {.initial_age = initial_age_of(copy)};

    if (settings->fresh == FRESH_UNSET)
        decide_by_origin(&freshness, copy, settings);
    else
        decide_by_rule(&freshness, copy, settings);
    freshness.varies =
        key_misses_varying(&copy->fields, settings, freshness.decider != DECIDED_BY_ORIGIN);
    return freshness;
}

bool freshness_suits(const Copy *copy, const Freshness *freshness, const Lookup *lookup)
{
    if (freshness->forbids_decoding && !gzip_is_accepted(&lookup->request->fields))
        return false;
    return !freshness->varies ||
           digest_equal(copy->varying, key_of_varying(lookup->secret, lookup->request,
                                                      lookup->route, &copy->fields));
}

bool freshness_selects(const Copy *copy, const Freshness *freshness, const Lookup *lookup)
{
    return digest_equal(copy->key.credentials, lookup->key.credentials) &&
           (freshness->decider == DECIDED_BY_ORIGIN ||
            digest_equal(copy->key.headers, lookup->key.headers)) &&
           freshness_suits(copy, freshness, lookup);
}

bool freshness_bars_authorized(const Freshness *freshness, const Lookup *lookup)
{
    return freshness->forbids_authorized && upstream_is_authorized(lookup->request, lookup->route);
}

/* Whether a copy is less than `allowance` past its freshness. */
static bool is_within(const Reuse *reuse, Span allowance)
{
    return allowance.us > 0 && -reuse->ttl.us < allowance.us;
}

static bool is_declined(const Reuse *reuse, const Directives *client)
{
    return (client->max_age.given && reuse->age.us >= client->max_age.span.us) ||
           (client->min_fresh.given && reuse->ttl.us < client->min_fresh.span.us);
}

static ReuseKind judge_stale(const Reuse *reuse, const Freshness *freshness,
                             const Settings *settings, const Directives *client)
{
    Span fallback =
        span_max(settings->stale, span_max(freshness->if_error, client->stale_if_error.span));

    if (freshness->forbids_stale)
        return REUSE_NOT;
    if (is_within(reuse, freshness->while_revalidating))
        return REUSE_WHILE_REFRESHING;
    if (settings->fresh != FRESH_NEVER && is_within(reuse, client->max_stale.span))
        return REUSE_STALE;
    return is_within(reuse, fallback) ? REUSE_AS_FALLBACK : REUSE_NOT;
}

static ReuseKind judge(const Reuse *reuse, const Freshness *freshness, const Lookup *lookup)
{
    Directives client = directives_of(&lookup->request->fields);
    bool is_fresh = reuse->ttl.us > 0;

    /* A rule protects the quota, so there the client's wish for a newer copy counts for nothing. */
    if (freshness->decider != DECIDED_BY_RULE) {
        if (client.no_cache || freshness_bars_authorized(freshness, lookup))
            return REUSE_NOT;
        if (is_declined(reuse, &client))
            return is_within(reuse, client.stale_if_error.span) &&
                           (is_fresh || !freshness->forbids_stale)
                       ? REUSE_AS_FALLBACK
                       : REUSE_NOT;
    }
    return is_fresh ? REUSE_FRESH
                    : judge_stale(reuse, freshness, &lookup->route->settings, &client);
}

Reuse freshness_reuse(const Copy *copy, const Freshness *freshness, const Lookup *lookup,
                      Moment now)
{
    /* Another thread may have read its clock just before the copy was dated. */
    Span held = span_max(moment_age(copy->sent, now), SPAN_ZERO);
    Reuse reuse = {.age = span_add(freshness->initial_age, held),
                   .ttl = span_subtract(freshness->lifetime, held)};

    reuse.kind = span_is_forever(held) ? REUSE_NOT : judge(&reuse, freshness, lookup);
    return reuse;
}

bool freshness_forbids_fetch(const Request *request)
{
    return directives_of(&request->fields).only_if_cached;
}
