#include "http/directives.h"

#include "http/syntax.h"

/* RFC 9111 1.2.2. */
static Span parse_seconds(Text text)
{
    const int64_t greatest = INT64_C(1) << 31;
    int64_t seconds;

    return syntax_parse_number(text, &seconds) ? span_seconds(MIN(seconds, greatest)) : SPAN_ZERO;
}

static void set_delta(Delta *delta, Span span)
{
    *delta = (Delta){true, delta->given ? span_min(delta->span, span) : span};
}

static void add_flag(Directives *directives, Text name)
{
    directives->no_cache |= text_is(name, "no-cache");
    directives->no_store |= text_is(name, "no-store");
    directives->no_transform |= text_is(name, "no-transform");
    directives->only_if_cached |= text_is(name, "only-if-cached");
    directives->is_private |= text_is(name, "private");
    directives->is_public |= text_is(name, "public");
    directives->must_revalidate |= text_is(name, "must-revalidate");
    directives->proxy_revalidate |= text_is(name, "proxy-revalidate");
    directives->must_understand |= text_is(name, "must-understand");
}

static void add_directive(Directives *directives, Text member)
{
    Text name, value;
    bool has_value = syntax_split(member, '=', &name, &value);
    Span span = parse_seconds(syntax_unquote(value));

    name = syntax_trim(name);
    if (text_is(name, "max-age"))
        set_delta(&directives->max_age, span);
    else if (text_is(name, "s-maxage"))
        set_delta(&directives->s_maxage, span);
    else if (text_is(name, "min-fresh"))
        set_delta(&directives->min_fresh, span);
    else if (text_is(name, "max-stale"))
        set_delta(&directives->max_stale, has_value ? span : SPAN_FOREVER);
    else if (text_is(name, "stale-while-revalidate"))
        set_delta(&directives->stale_while_revalidate, span);
    else if (text_is(name, "stale-if-error"))
        set_delta(&directives->stale_if_error, span);
    else
        add_flag(directives, name);
}

Directives directives_of(const Fields *fields)
{
    Directives directives = {0};
    Text member, part;

    if (!fields_have(fields, FIELD_CACHE_CONTROL)) {
        directives.no_cache = fields_have(fields, FIELD_PRAGMA) &&
                              fields_have_member(fields, FIELD_PRAGMA, "no-cache");
        return directives;
    }
    /* Some origins write "private; max-age=0", and must not be taken to have said nothing. */
    for (Members all = fields_members(fields, FIELD_CACHE_CONTROL); members_next(&all, &member);)
        while (syntax_next_item(&member, ';', &part))
            add_directive(&directives, part);
    return directives;
}

Span directives_age(const Fields *response)
{
    Members ages = fields_members(response, FIELD_AGE);
    Text first;

    return members_next(&ages, &first) ? parse_seconds(first) : SPAN_ZERO;
}
