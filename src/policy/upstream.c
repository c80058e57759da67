#include "policy/upstream.h"

#include "http/syntax.h"

static const GPtrArray *if_trusted(const GPtrArray *additions, const Url *url, const Route *route)
{
    return additions->len > 0 && api_trusts(route->api, &url->origin) ? additions : NULL;
}

static bool names_hops(const Fields *fields)
{
    for (unsigned i = 0; fields_have(fields, FIELD_CONNECTION) && i < fields->count; i++) {
        const Field *field = &fields->items[i];

        if (field->id == FIELD_CONNECTION && !text_equal(field->value, text_of("keep-alive")) &&
            !text_equal(field->value, text_of("close")))
            return true;
    }
    return false;
}

FieldWalk upstream_fields(const Request *request, const Route *route, uint64_t skipped)
{
    /* The first two are written anew for the origin, and the body is here already. */
    const uint64_t ours =
        FIELD_BIT(FIELD_HOST) | FIELD_BIT(FIELD_CONTENT_LENGTH) | FIELD_BIT(FIELD_EXPECT);

    return (FieldWalk){.fields = &request->fields,
                       .additions = if_trusted(route->settings.headers, &request->url, route),
                       .skipped = skipped | ours,
                       .names_hops = names_hops(&request->fields)};
}

static bool passes(const FieldWalk *walk, const Field *field)
{
    if (walk->skipped & FIELD_BIT(field->id) || field_is_hop_by_hop(field) ||
        syntax_has_prefix(field->name, "Weir-"))
        return false;
    for (unsigned i = 0; walk->additions && i < walk->additions->len; i++)
        if (text_is(field->name, ((const Addition *)walk->additions->pdata[i])->name))
            return false;
    return !walk->names_hops ||
           !fields_have_member(walk->fields, FIELD_CONNECTION, field->name.data);
}

bool upstream_next_field(FieldWalk *walk, Field *field)
{
    while (walk->next < walk->fields->count) {
        const Field *own = &walk->fields->items[walk->next++];

        if (passes(walk, own)) {
            *field = *own;
            return true;
        }
    }
    if (!walk->additions || walk->next == walk->fields->count + walk->additions->len)
        return false;

    const Addition *addition = walk->additions->pdata[walk->next++ - walk->fields->count];
    Text name = text_of(addition->name);
    *field = (Field){name, text_of(addition->value), field_identify(name)};
    walk->is_added = true;
    return true;
}

ParameterWalk upstream_parameters(const Url *url, const Route *route)
{
    return (ParameterWalk){.rest = url->query,
                           .additions = if_trusted(route->settings.queries, url, route)};
}

static bool is_replaced(const ParameterWalk *walk, Text name)
{
    for (unsigned i = 0; walk->additions && i < walk->additions->len; i++)
        if (url_equal_decoded(name, text_of(((const Addition *)walk->additions->pdata[i])->name)))
            return true;
    return false;
}

bool upstream_next_parameter(ParameterWalk *walk, Parameter *parameter)
{
    while (url_next_parameter(&walk->rest, &parameter->name, &parameter->value)) {
        parameter->has_value = parameter->value.data != parameter->name.data + parameter->name.size;
        if (!is_replaced(walk, parameter->name))
            return true;
    }
    if (!walk->additions || walk->next == walk->additions->len)
        return false;

    const Addition *addition = walk->additions->pdata[walk->next++];
    *parameter = (Parameter){text_of(addition->name), text_of(addition->value), true};
    walk->is_added = true;
    return true;
}

bool upstream_is_authorized(const Request *request, const Route *route)
{
    Field field;

    if (!fields_have(&request->fields, FIELD_AUTHORIZATION))
        return false;

    FieldWalk walk = upstream_fields(request, route, ~FIELD_BIT(FIELD_AUTHORIZATION));
    return upstream_next_field(&walk, &field) && !walk.is_added &&
           !upstream_is_listed(route->settings.ignored_headers, field.name);
}

bool upstream_is_listed(const GPtrArray *names, Text name)
{
    for (unsigned i = 0; i < names->len; i++)
        if (text_is(name, names->pdata[i]))
            return true;
    return false;
}

bool upstream_is_ignored(const Settings *settings, Text parameter)
{
    for (unsigned i = 0; i < settings->ignored_parameters->len; i++)
        if (url_equal_decoded(parameter, text_of(settings->ignored_parameters->pdata[i])))
            return true;
    return false;
}
