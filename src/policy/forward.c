#include "policy/forward.h"

#include "http/gzip.h"
#include "http/syntax.h"
#include "policy/condition.h"
#include "policy/upstream.h"

#include <inttypes.h>

static const uint64_t validators =
    FIELD_BIT(FIELD_IF_NONE_MATCH) | FIELD_BIT(FIELD_IF_MODIFIED_SINCE);
static const uint64_t ranges = FIELD_BIT(FIELD_RANGE) | FIELD_BIT(FIELD_IF_RANGE);

/* With nothing to add, the query goes byte for byte: it may be signed. */
static char *target_of(const Url *url, const Route *route)
{
    GString *target = g_string_new_len(url->path.data, (gssize)url->path.size);
    ParameterWalk walk = upstream_parameters(url, route);
    Parameter parameter;

    if (!walk.additions && url->query.data)
        g_string_append_printf(target, "?%.*s", (int)url->query.size, url->query.data);
    for (char joint = '?'; walk.additions && upstream_next_parameter(&walk, &parameter);
         joint = '&')
        g_string_append_printf(target, "%c%.*s%s%.*s", joint, (int)parameter.name.size,
                               parameter.name.data, parameter.has_value ? "=" : "",
                               (int)parameter.value.size, parameter.value.data);
    return g_string_free(target, FALSE);
}

static Fields fields_of(const Request *request, const Route *route, const char *via)
{
    g_autofree char *host = origin_authority(&request->url.origin);
    FieldWalk walk = upstream_fields(request, route, 0);
    Fields fields = {0};
    int64_t hops;
    Field field;

    fields_add(&fields, "Host", host);
    while (upstream_next_field(&walk, &field)) {
        if (field.id == FIELD_HOST)
            fields_replace_value(&fields, 0, field.value.data);
        else if (field.id == FIELD_MAX_FORWARDS && syntax_parse_number(field.value, &hops))
            fields_add_printf(&fields, field.name.data, "%" PRId64, MAX(hops - 1, 0));
        else
            fields_add_text(&fields, field.name, field.value);
    }
    fields_add_printf(&fields, "Via", "1.1 %s", via);
    return fields;
}

static bool judges_body(const Settings *settings)
{
    return conditions_need_body(settings->refusal) || conditions_need_body(settings->halt) ||
           conditions_need_body(settings->poll_while) || conditions_need_body(settings->poll_until);
}

/* weir must also read an answer that could echo one of its own secrets. */
static void limit_codings(Fields *fields, const Request *request, const Settings *settings)
{
    bool reads_body = key_is_cacheable(request, settings) || judges_body(settings) ||
                      settings->headers->len > 0 || settings->queries->len > 0;

    if (reads_body && gzip_has_rivals(fields))
        fields_set(fields, "Accept-Encoding", gzip_is_accepted(fields) ? "gzip" : "identity");
}

/* RFC 9111 4.3.1. An origin ignores conditionals where its answer would not be a 2xx. */
static bool add_validators(Fields *fields, const Copy *stored)
{
    const char *etag = fields_get(&stored->fields, FIELD_ETAG);
    const char *modified = fields_get(&stored->fields, FIELD_LAST_MODIFIED);

    if (stored->status >= 300 || (!etag && !modified))
        return false;
    if (etag)
        fields_add(fields, "If-None-Match", etag);
    if (modified)
        fields_add(fields, "If-Modified-Since", modified);
    /* The validators belong to the compressed form. */
    if (stored->asked_gzip && gzip_is_used(&stored->fields))
        fields_set(fields, "Accept-Encoding", "gzip");
    return true;
}

static void serve_cache(Forward *forward, const Settings *settings, const Copy *stored)
{
    if (stored) {
        forward->method = "GET";
        fields_remove_known(&forward->fields, validators | ranges);
        forward->revalidates = add_validators(&forward->fields, stored);
        forward->is_whole = true;
    } else if (strcmp(forward->method, "GET") == 0 && !fields_have(&forward->fields, FIELD_RANGE)) {
        /* A 304 would spend a call and leave nothing to store. */
        if (settings->metered || settings->fresh != FRESH_UNSET)
            fields_remove_known(&forward->fields, validators);
        forward->is_whole = !(forward->fields.present & validators);
    }
}

Forward forward_plan(const Request *request, const Route *route, const Copy *stored,
                     const char *via)
{
    Forward forward = {.method = request->method,
                       .target = target_of(&request->url, route),
                       .fields = fields_of(request, route, via)};

    limit_codings(&forward.fields, request, &route->settings);
    if (!key_is_cacheable(request, &route->settings))
        return forward;
    if (request_is_read(request))
        serve_cache(&forward, &route->settings, stored);
    else
        forward.is_whole = true; /* on other methods a validator is a precondition */
    return forward;
}

void forward_clear(Forward *forward)
{
    g_free(forward->target);
    fields_clear(&forward->fields);
    *forward = (Forward){0};
}
