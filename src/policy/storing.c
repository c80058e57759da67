#include "policy/storing.h"

#include "http/date.h"
#include "http/directives.h"
#include "http/gzip.h"
#include "http/status.h"
#include "http/syntax.h"
#include "policy/schedule.h"

/* RFC 9110 6.6.1. */
static void add_missing_date(Copy *copy)
{
    if (!fields_have(&copy->fields, FIELD_DATE))
        fields_add(&copy->fields, "Date", date_format(wall_add(copy->sent.wall, copy->delay)).text);
}

static void assign_to(Copy *copy, const Lookup *lookup)
{
    copy->key = lookup->key;
    copy->varying = key_of_varying(lookup->secret, lookup->request, lookup->route, &copy->fields);
}

Copy storing_describe(const Lookup *lookup, const Forward *forward, const Evidence *answer,
                      Moment sent, Span delay)
{
    const Settings *settings = &lookup->route->settings;
    Copy copy = {.status = answer->status,
                 .fields = fields_copy(answer->fields),
                 .sent = sent,
                 .delay = delay,
                 .asked_gzip = gzip_is_accepted(&forward->fields),
                 .is_data = conditions_hold(settings->store_if, answer),
                 .is_costly = settings->metered};

    add_missing_date(&copy);
    assign_to(&copy, lookup);
    return copy;
}

/* These describe the stored bytes. Frameworks put their defaults for them on a 304. */
static bool is_bound_to_body(const Field *field)
{
    return field->id == FIELD_CONTENT_LENGTH || field->id == FIELD_CONTENT_ENCODING ||
           field->id == FIELD_CONTENT_RANGE || field->id == FIELD_CONTENT_TYPE;
}

static bool is_outdated_by(const Field *field, const void *update)
{
    return field->id == FIELD_AGE || field->id == FIELD_DATE ||
           (!is_bound_to_body(field) && fields_find(update, field->name.data));
}

Copy storing_confirm(const Copy *stored, const Fields *fields, Moment sent, Span delay)
{
    Copy copy = *stored;

    copy.fields = fields_copy(&stored->fields);
    copy.sent = sent;
    copy.delay = delay;
    copy.rechecking_since = (WallTime){0};
    fields_remove_if(&copy.fields, is_outdated_by, fields);
    for (unsigned i = 0; i < fields->count; i++)
        if (!is_bound_to_body(&fields->items[i]))
            fields_add_text(&copy.fields, fields->items[i].name, fields->items[i].value);
    add_missing_date(&copy);
    return copy;
}

static bool has_validator(const Copy *copy)
{
    return fields_have(&copy->fields, FIELD_ETAG) ||
           fields_have(&copy->fields, FIELD_LAST_MODIFIED);
}

/* Marks the copy for another try, unless the time for that is over. */
static bool recheck_from(WallTime since, Copy *copy, const Settings *settings)
{
    Span spent = wall_since(copy->sent.wall, since);

    if (spent.us < 0 || spent.us >= settings->recheck_for.us)
        return false;
    copy->rechecking_since = since;
    return true;
}

static Storing decide_with_recheck(Copy *copy, const Copy *previous, const Settings *settings)
{
    WallTime now = copy->sent.wall;
    WallTime due = previous ? schedule_stale_from(settings->schedule, previous->sent.wall) : now;
    WallTime so_far = previous ? previous->rechecking_since : (WallTime){0};
    WallTime since = due.us <= now.us ? now : so_far; /* each scheduled refresh starts afresh */
    bool has_data = previous && previous->is_data;

    if (copy->is_data) {
        if (has_data && digest_equal(copy->body, previous->body))
            recheck_from(since, copy, settings);
        return STORING_KEEP;
    }
    if (!has_data)
        return recheck_from(since, copy, settings) ? STORING_KEEP : STORING_SKIP;
    /* Nothing confirms the old data, so its time runs from when it went stale, and only once. */
    return recheck_from(so_far.us != 0 ? so_far : due, copy, settings) ? STORING_RECHECK
                                                                       : STORING_SKIP;
}

static bool keeps_by_rule(const Copy *copy, const Settings *settings)
{
    if (!copy->is_data || settings->fresh == FRESH_SCHEDULED)
        return copy->is_data;
    /* A copy that is never fresh can only stand in for the origin, or be revalidated. */
    return settings->stale.us > 0 || (has_validator(copy) && freshness_is_storable(copy));
}

static bool keeps_by_origin(const Lookup *lookup, const Copy *copy, const Copy *previous)
{
    const Settings *settings = &lookup->route->settings;
    Freshness freshness = freshness_of(copy, settings);

    if (!freshness_is_storable(copy) || freshness_bars_authorized(&freshness, lookup) ||
        directives_of(&lookup->request->fields).no_store)
        return false;
    if (!copy->is_data) {
        /* These two fail store-if only by a test that the user wrote: an error inside a 200. */
        bool is_disguised = copy->status == 200 || copy->status == 203;
        bool is_failed_refresh = previous && previous->is_data && copy->status >= 500;

        return !is_disguised && !is_failed_refresh && freshness.lifetime.us > 0;
    }
    bool serves_stale = !freshness.forbids_stale &&
                        (settings->stale.us > 0 || freshness.if_error.us > 0 ||
                         freshness.while_revalidating.us > 0 || freshness.lifetime.us < 0);
    return freshness.lifetime.us > 0 || has_validator(copy) || serves_stale || previous;
}

Storing storing_decide(const Lookup *lookup, Copy *copy, const Copy *previous)
{
    const Settings *settings = &lookup->route->settings;

    assign_to(copy, lookup); /* a 304 may have changed Vary */
    copy->rechecking_since = (WallTime){0};
    if (status_is_partial(copy->status) || !key_is_cacheable(lookup->request, settings))
        return STORING_SKIP;
    if (settings->fresh == FRESH_SCHEDULED && settings->recheck_every.us > 0)
        return decide_with_recheck(copy, previous, settings);

    bool keeps = settings->fresh == FRESH_UNSET ? keeps_by_origin(lookup, copy, previous)
                                                : keeps_by_rule(copy, settings);
    return keeps ? STORING_KEEP : STORING_SKIP;
}

bool storing_may_share(const Copy *copy, const Lookup *other)
{
    const Settings *settings = &other->route->settings;
    Freshness freshness = freshness_of(copy, settings);
    Directives directives = directives_of(&copy->fields);
    bool is_personal = directives.is_private || directives.no_store ||
                       fields_have_member(&copy->fields, FIELD_VARY, "*");

    /* Where calls are scarce, requests that the origin could not tell apart get one answer. */
    if (is_personal && !settings->metered && settings->fresh != FRESH_SCHEDULED)
        return false;
    return freshness_suits(copy, &freshness, other);
}

static bool is_for_one_client(const Field *field, G_GNUC_UNUSED const void *data)
{
    return field->id == FIELD_SET_COOKIE || text_is(field->name, "Authentication-Info") ||
           syntax_contains(field->name, "RateLimit") || syntax_contains(field->name, "Rate-Limit");
}

Fields storing_fields(const Fields *fields)
{
    Fields kept = fields_copy(fields);

    fields_remove_if(&kept, is_for_one_client, NULL);
    return kept;
}

/* One origin may not evict another's copies. */
static void add_if_same_origin(GPtrArray *urls, const Url *base, const char *reference)
{
    g_autofree char *resolved = reference ? url_resolve(base, reference) : NULL;
    Url url;

    if (resolved && url_parse(resolved, &url, NULL) && origin_equal(&url.origin, &base->origin))
        g_ptr_array_add(urls, url_format(&url));
}

GPtrArray *storing_invalidated(const Request *request, const Settings *settings, int status,
                               const Fields *fields)
{
    GPtrArray *urls = g_ptr_array_new_with_free_func(g_free);

    /* Listing a method in `methods` declares that it only reads. */
    if (status >= 400 || request_is_safe(request) || key_is_cacheable(request, settings))
        return urls;
    g_ptr_array_add(urls, url_format(&request->url));
    add_if_same_origin(urls, &request->url, fields_get(fields, FIELD_LOCATION));
    add_if_same_origin(urls, &request->url, fields_get(fields, FIELD_CONTENT_LOCATION));
    return urls;
}
