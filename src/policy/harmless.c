#include "policy/harmless.h"

#include "http/syntax.h"

static const Text names[] = {
    /* Tracing. */
    TEXT("b3"),
    TEXT("baggage"),
    TEXT("newrelic"),
    TEXT("postman-token"),
    TEXT("request-id"),
    TEXT("sentry-trace"),
    TEXT("traceparent"),
    TEXT("tracestate"),
    TEXT("uber-trace-id"),
    TEXT("x-amzn-trace-id"),
    TEXT("x-cloud-trace-context"),
    TEXT("x-correlation-id"),
    TEXT("x-request-id"),
    /* What browsers add. */
    TEXT("dnt"),
    TEXT("priority"),
    TEXT("upgrade-insecure-requests"),
};

bool harmless_name(FieldId id, Text name)
{
    if (id != FIELD_OTHER)
        return HARMLESS_FIELDS & FIELD_BIT(id);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (name.size == names[i].size && syntax_has_prefix(name, names[i].data))
            return true;
    return syntax_has_prefix(name, "sec-fetch-") || syntax_has_prefix(name, "x-b3-") ||
           syntax_has_prefix(name, "x-datadog-");
}

bool harmless_wildcard(const Field *field)
{
    return (field->id == FIELD_ACCEPT && text_equal(field->value, text_of("*/*"))) ||
           (field->id == FIELD_ACCEPT_LANGUAGE && text_equal(field->value, text_of("*")));
}
