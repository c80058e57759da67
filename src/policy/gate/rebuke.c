#include "policy/gate/rebuke.h"

#include "base/units.h"
#include "http/date.h"

/* A number above these is a time since 1970 rather than a delay. */
#define EPOCH_SECONDS 1e9
#define EPOCH_MILLISECONDS 1e12

/* Up to this a wait is cut to REBUKE_LONGEST. Beyond it, it is a mistake. */
#define BELIEVABLE span_days(366)

bool rebuke_date(const Fields *fields, WallTime now, WallTime *date)
{
    const char *text = fields_get(fields, FIELD_DATE);

    return text && date_parse(text, now, date) && date->us > 0;
}

static bool parse_number(const char *text, double *number)
{
    char *end;

    if (!text[0] || text[strspn(text, "0123456789.")])
        return false;
    *number = g_ascii_strtod(text, &end);
    return *end == '\0';
}

static Span span_of_number(double number, WallTime date)
{
    if (number > EPOCH_MILLISECONDS * 1000)
        return SPAN_ZERO;
    if (number > EPOCH_MILLISECONDS)
        return wall_since((WallTime){(int64_t)(number * 1e3)}, date);
    if (number > EPOCH_SECONDS)
        return wall_since((WallTime){(int64_t)(number * 1e6)}, date);
    return (Span){(int64_t)(number * 1e6)};
}

static Span span_of_text(const char *text, WallTime date)
{
    WallTime time;
    double number;
    Span span;

    if (parse_number(text, &number))
        return span_of_number(number, date);
    if (date_parse(text, date, &time))
        return wall_since(time, date);
    if (units_parse_span(text, &span, NULL))
        return span;

    g_autoptr(GDateTime) iso = g_date_time_new_from_iso8601(text, NULL);
    if (!iso)
        return SPAN_ZERO;
    time.us = span_seconds(g_date_time_to_unix(iso)).us + g_date_time_get_microsecond(iso);
    return wall_since(time, date);
}

/* Origins write a reset as a delay, a time since 1970, an HTTP date, "6m0s" or ISO 8601. */
static Span parse_wait(const char *text, const Fields *fields, WallTime now)
{
    WallTime date;
    Span span = span_of_text(text, rebuke_date(fields, now, &date) ? date : now);

    return span.us < 0 || span.us > BELIEVABLE.us ? SPAN_ZERO : span_min(span, REBUKE_LONGEST);
}

Span rebuke_retry_after(const Fields *fields, WallTime now)
{
    Span longest = SPAN_ZERO;

    for (unsigned i = 0; i < fields->count; i++)
        if (fields->items[i].id == FIELD_RETRY_AFTER)
            longest = span_max(longest, parse_wait(fields->items[i].value.data, fields, now));
    return longest;
}

static bool says_none(const char *remaining)
{
    double number;

    return parse_number(remaining + (remaining[0] == '-'), &number) &&
           (number < 1 || remaining[0] == '-');
}

/* The value of `name=` among parameters, or NULL. */
static const char *parameter(char **parameters, const char *name)
{
    for (size_t size = strlen(name); *parameters; parameters++) {
        const char *text = g_strstrip(*parameters);

        if (g_ascii_strncasecmp(text, name, size) == 0 && text[size] == '=')
            return text + size + 1;
    }
    return NULL;
}

static Span wait_if_none(char **parameters, const char *remaining, const char *reset,
                         const Fields *fields, WallTime now)
{
    const char *left = parameter(parameters, remaining), *wait = parameter(parameters, reset);

    return left && wait && says_none(left) ? parse_wait(wait, fields, now) : SPAN_ZERO;
}

/* `"day";r=0;t=600, "hour";r=9;t=60`, or the earlier `limit=9, remaining=0, reset=60`. */
static Span read_combined(const char *value, const Fields *fields, WallTime now)
{
    g_auto(GStrv) members = g_strsplit(value, ",", -1);
    Span longest = wait_if_none(members, "remaining", "reset", fields, now);

    for (char **member = members; *member; member++) {
        g_auto(GStrv) parameters = g_strsplit(*member, ";", -1);

        longest = span_max(longest, wait_if_none(parameters, "r", "t", fields, now));
    }
    return longest;
}

/* PREFIX-Remaining[-SUFFIX] goes with PREFIX-Reset-After[-SUFFIX] or PREFIX-Reset[-SUFFIX]. */
static Span read_reset(const char *prefix, const char *suffix, const Fields *fields, WallTime now)
{
    g_autofree char *after = g_strconcat(prefix, "reset-after", suffix, NULL);
    g_autofree char *reset = g_strconcat(prefix, "reset", suffix, NULL);
    const char *value = fields_find(fields, after);

    if (!value)
        value = fields_find(fields, reset);
    return value ? parse_wait(value, fields, now) : SPAN_ZERO;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);

    return g_ascii_strncasecmp(text, prefix, size) == 0 ? text + size : NULL;
}

static Span read_field(const Field *field, const Fields *fields, WallTime now)
{
    static const char *const prefixes[] = {"ratelimit-", "x-ratelimit-", "x-rate-limit-"};

    if (text_is(field->name, "ratelimit"))
        return read_combined(field->value.data, fields, now);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        const char *rest = after_prefix(field->name.data, prefixes[i]);
        const char *suffix = rest ? after_prefix(rest, "remaining") : NULL;

        if (suffix && says_none(field->value.data))
            return read_reset(prefixes[i], suffix, fields, now);
    }
    return SPAN_ZERO;
}

Span rebuke_exhausted(const Fields *fields, WallTime now)
{
    Span longest = SPAN_ZERO;

    for (unsigned i = 0; i < fields->count; i++)
        if (fields->items[i].id == FIELD_OTHER)
            longest = span_max(longest, read_field(&fields->items[i], fields, now));
    return longest;
}

Span rebuke_backoff(Span first, int64_t strikes, Span most)
{
    Span span = first;

    for (; strikes > 1 && span.us > 0 && span.us < most.us; strikes--)
        span = span_add(span, span);
    return span_max(first, span_min(span, most));
}
