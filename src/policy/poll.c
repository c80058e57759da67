#include "policy/poll.h"

#include "http/syntax.h"
#include "policy/gate/rebuke.h"
#include "policy/redaction.h"

#define VIEW_FIELDS                                                          \
    (FIELD_BIT(FIELD_IF_MATCH) | FIELD_BIT(FIELD_IF_MODIFIED_SINCE) |        \
     FIELD_BIT(FIELD_IF_NONE_MATCH) | FIELD_BIT(FIELD_IF_UNMODIFIED_SINCE) | \
     FIELD_BIT(FIELD_IF_RANGE) | FIELD_BIT(FIELD_RANGE))

const char *poll_state_name(PollState state)
{
    static const char *const names[] = {"loading", "retrying", "done", "failed", "cancelled"};

    return names[state];
}

bool poll_is_interim(const Settings *settings, const Evidence *evidence)
{
    return conditions_hold(settings->poll_while, evidence) &&
           !conditions_hold(settings->poll_until, evidence);
}

bool poll_field_is_particular(const Field *field, const void *unused)
{
    (void)unused;
    return (FIELD_BIT(field->id) & VIEW_FIELDS) || field->id == FIELD_TRANSFER_ENCODING ||
           field->id == FIELD_EXPECT || syntax_has_prefix(field->name, "Content-") ||
           text_is(field->name, "Idempotency-Key");
}

static bool is_view_field(const Field *field, const void *unused)
{
    (void)unused;
    return FIELD_BIT(field->id) & VIEW_FIELDS;
}

Request *poll_first_request(const Request *request)
{
    Request whole = *request;
    g_auto(Fields) fields = fields_copy(&request->fields);

    fields_remove_hop_by_hop(&fields);
    fields_remove(&fields, "Proxy-Authorization");
    fields_remove(&fields, "Weir-Token");
    if (request_is(request, "HEAD"))
        whole.method = "GET";
    if (request_is(&whole, "GET"))
        fields_remove_if(&fields, is_view_field, NULL);
    whole.fields = fields;
    return request_copy(&whole);
}

/* The GET of the job that an answer points to, or NULL if it points to none. */
static Request *job_request(const PollTry *try)
{
    const char *location = fields_get(try->answer->fields, FIELD_LOCATION);
    g_autofree char *url = location ? url_resolve(&try->request->url, location) : NULL;

    if (url == NULL)
        return NULL;

    g_auto(Fields) fields = fields_copy(&try->request->fields);
    fields_remove_if(&fields, poll_field_is_particular, NULL);
    return request_new("GET", url, &fields, NULL);
}

/* The client's credentials go along, so only within its API, and never from TLS to plain text. */
static bool may_follow(const Rulebook *rulebook, const Api *api, const Origin *from,
                       const Origin *to)
{
    if (origin_equal(from, to))
        return true;
    return api->name != NULL && rulebook_api_of(rulebook, to->host, to->port) == api &&
           api_trusts(api, to) && (to->https || !from->https);
}

static PollStep last_step(const Settings *settings, const PollTry *try)
{
    bool done = settings->poll_until->len > 0 ? conditions_hold(settings->poll_until, try->answer)
                                              : try->answer->status / 100 == 2;

    return (PollStep){.kind = done && !try->is_refusal ? STEP_DONE : STEP_UNEXPECTED};
}

PollStep poll_step(const Rulebook *rulebook, const Route *route, const PollTry *try)
{
    const Settings *settings = &route->settings;
    g_autoptr(Request) job = NULL;

    if (!poll_is_interim(settings, try->answer))
        return last_step(settings, try);
    if (!request_is_safe(try->request)) {
        job = job_request(try);
        if (job == NULL)
            return last_step(settings, try);
        if (!may_follow(rulebook, route->api, &try->request->url.origin, &job->url.origin))
            return (PollStep){.kind = STEP_FOREIGN};
    }
    return (PollStep){
        .kind = try->tries < settings->poll_limit ? STEP_AGAIN : STEP_EXHAUSTED,
        .pause = span_max(settings->poll_every, rebuke_retry_after(try->answer->fields, try->now)),
        .job = g_steal_pointer(&job),
    };
}

static bool has_secret(const Rulebook *rulebook, const Request *request, bool path_counts)
{
    const Route *route = rulebook_route(rulebook, &request->url);
    Request judged = *request;

    if (!path_counts)
        judged.url.path = text_of("/");

    g_autoptr(GPtrArray) all = redaction_credentials(&judged, route);
    g_autoptr(GPtrArray) added = redaction_added_secrets(route);
    g_autofree char *url = url_format(&request->url);

    /* One that the config replaces never goes upstream, but is in the request all the same. */
    for (unsigned i = 0; i < request->fields.count; i++)
        if (redaction_is_credential_header(request->fields.items[i].name, &route->settings))
            return true;
    return all->len > added->len || redaction_occurs(added, text_of(url));
}

bool poll_has_secret(const Rulebook *rulebook, const Request *request, const Request *job)
{
    return has_secret(rulebook, request, true) || (job && has_secret(rulebook, job, false));
}

Span poll_pause_left(Span pause, Moment began, Moment now)
{
    Span passed = began.boot == now.boot ? span_subtract(now.uptime, began.uptime)
                                         : wall_since(now.wall, began.wall);

    return span_max(SPAN_ZERO, span_subtract(pause, span_max(passed, SPAN_ZERO)));
}
