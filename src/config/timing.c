/* Readers of the settings that say when to ask an origin. */
#include "config/values.h"

#include "base/error.h"
#include "base/units.h"
#include "policy/calendar.h"
#include "policy/week.h"

/* Cuts `text` at a word with blanks around it, and returns what follows, or NULL. */
static char *cut_at(char *text, const char *word)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
    char *found = strcasestr(g_strdelimit(text, "\t", ' '), spaced);

    if (!found)
        return NULL;
    *found = '\0';
    g_strchomp(text);
    return g_strstrip(found + strlen(spaced));
}

bool read_interval(Reading *reading, void *field, GError **error)
{
    g_autofree char *text = g_strdup(reading->text);
    const char *each = cut_at(text, "per");
    Interval *interval = field;

    if (each && !text_is(text_of(each), "url"))
        return error_set(error, ERROR_INVALID,
                         "expected a duration; for so many calls per period, use \"quota\"");
    if (each && reading->scope != AT_RULE)
        return error_set(error, ERROR_INVALID, "\"per url\" belongs in a [rule]");
    if (!units_parse_span(text, &interval->span, error))
        return false;
    interval->per_url = each != NULL;
    g_string_printf(reading->meaning, "%s%s", units_format_span(interval->span).text,
                    each ? " per url" : "");
    return true;
}

static bool bad_quota(GError **error)
{
    return error_set(error, ERROR_INVALID,
                     "expected a quota, like \"60 per minute\", \"5 per 10s\" or \"250 per day at "
                     "00:00 UTC\"");
}

/* Providers print "5,000". Only groups of three are taken, so that "1,5" is no number. */
static bool parse_quota_count(const char *text, unsigned *count, GError **error)
{
    int64_t number = 0;

    if (!g_regex_match_simple("^([0-9]+|[0-9]{1,3}(,[0-9]{3})+)$", text, G_REGEX_RAW, 0))
        return bad_quota(error);
    for (; *text && number <= QUOTA_MAX_COUNT; text++)
        if (*text != ',')
            number = number * 10 + g_ascii_digit_value(*text);
    if (number < 1 || number > QUOTA_MAX_COUNT)
        return error_set(error, ERROR_INVALID, "a quota allows from 1 to %d calls",
                         QUOTA_MAX_COUNT);
    *count = (unsigned)number;
    return true;
}

static bool parse_window(const char *period, Quota *quota, GString *meaning, GError **error)
{
    g_autofree char *one = g_strconcat("1", period, NULL);

    if (text_is(text_of(period), "month"))
        quota->window = span_days(31);
    else if (text_is(text_of(period), "week"))
        quota->window = span_days(7);
    else if (!units_parse_span(g_ascii_isalpha(*period) ? one : period, &quota->window, NULL) ||
             quota->window.us < span_millis(1).us)
        return bad_quota(error);
    g_string_printf(meaning, "%u per %s", quota->count, units_format_span(quota->window).text);
    return true;
}

static bool parse_reset(Reading *reading, const char *period, const char *reset, Quota *quota,
                        GError **error)
{
    bool daily = text_is(text_of(period), "day");

    if (!daily && !text_is(text_of(period), "month"))
        return error_set(error, ERROR_INVALID,
                         "only a quota per day or per month resets \"at\" a time");
    if (!calendar_take_minute(&reset, &quota->minute) || quota->minute == MINUTES_PER_DAY ||
        *reset != ' ')
        return error_set(error, ERROR_INVALID,
                         "expected the reset's time and zone, like \"at 00:00 UTC\"");

    Reading zone = *reading;
    zone.text = reset + strspn(reset, " ");
    if (!read_zone(&zone, &quota->zone, error))
        return false;
    quota->kind = daily ? QUOTA_DAILY : QUOTA_MONTHLY;
    g_string_printf(reading->meaning, "%u per %s at %02d:%02d %s", quota->count,
                    daily ? "day" : "month", quota->minute / 60, quota->minute % 60,
                    g_time_zone_get_identifier(quota->zone));
    return true;
}

bool read_quota(Reading *reading, void *field, GError **error)
{
    g_autofree char *text = g_strdup(reading->text);
    char *reset = cut_at(text, "at"), *period = cut_at(text, "per"), *slash = strchr(text, '/');
    Quota *quota = pool_zeroed(reading->pool, sizeof(Quota));

    if (!period && slash) {
        *slash = '\0';
        period = g_strstrip(slash + 1);
    }
    if (!period)
        return bad_quota(error);
    if (!parse_quota_count(g_strchomp(text), &quota->count, error) ||
        !(reset ? parse_reset(reading, period, reset, quota, error)
                : parse_window(period, quota, reading->meaning, error)))
        return false;
    quota->text = pool_string(reading->pool, reading->meaning->str);
    value_append(reading, field, quota, NULL);
    return true;
}

static bool add_week(Reading *reading, Fresh *fresh, GError **error)
{
    Week *week = week_parse(reading->text, &reading->fault, error);

    if (!week)
        return false;
    if (!fresh->weeks)
        fresh->weeks = pool_list(reading->pool);
    value_append(reading, &fresh->weeks, week, (GDestroyNotify)week_free);

    g_autofree char *text = week_format(week);
    g_string_assign(reading->meaning, text);
    return true;
}

bool read_fresh(Reading *reading, void *field, GError **error)
{
    Fresh *fresh = field;
    FreshKind kind = text_is(text_of(reading->text), "never") ? FRESH_NEVER : FRESH_SCHEDULED;
    Span lifetime;

    if (fresh->kind == FRESH_UNSET)
        *fresh = (Fresh){.kind = kind, .lifetime = SPAN_FOREVER};
    if (fresh->kind != kind)
        return error_set(error, ERROR_INVALID, "\"never\" cannot stand beside other fresh lines");
    if (kind == FRESH_NEVER) {
        g_string_assign(reading->meaning, "never");
        return true;
    }
    if (strpbrk(reading->text + 1, "|-"))
        return add_week(reading, fresh, error);
    if (!g_ascii_isdigit(*reading->text))
        return error_set(error, ERROR_INVALID,
                         "expected a week pattern like 1-5|0930-1600|60, a duration, or never");
    if (!read_span(reading, &lifetime, error))
        return false;
    fresh->lifetime = span_min(fresh->lifetime, lifetime);
    return true;
}

bool read_zone(Reading *reading, void *field, GError **error)
{
    GTimeZone *zone = reading->source->find_zone(reading->text, error);

    if (!zone)
        return false;
    *(GTimeZone **)field = pool_keep(reading->pool, zone, (GDestroyNotify)g_time_zone_unref);
    g_string_assign(reading->meaning, g_time_zone_get_identifier(zone));
    return true;
}

bool read_holidays(Reading *reading, void *field, GError **error)
{
    GPtrArray *dates = value_words(reading);
    GHashTable **days = field;

    if (!*days)
        *days = pool_keep(reading->pool,
                          g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                          (GDestroyNotify)g_hash_table_unref);
    for (unsigned i = 0; i < dates->len; i++) {
        int64_t day;

        if (!calendar_parse_day(dates->pdata[i], &day, error)) {
            reading->fault = (size_t)(strstr(reading->text, dates->pdata[i]) - reading->text);
            return false;
        }
        g_hash_table_add(*days, g_memdup2(&day, sizeof day));
    }
    return true;
}

bool read_recheck(Reading *reading, void *field, GError **error)
{
    g_autofree char *text = g_strdup(reading->text);
    const char *during = cut_at(text, "for");
    Recheck *recheck = field;

    if (during && (!units_parse_span(text, &recheck->every, error) ||
                   !units_parse_span(during, &recheck->during, error)))
        return false;
    if (!during || recheck->every.us == 0 || recheck->during.us < recheck->every.us)
        return error_set(error, ERROR_INVALID,
                         "expected how often and for how long, like \"10m for 4h\"");
    g_string_printf(reading->meaning, "%s for %s", units_format_span(recheck->every).text,
                    units_format_span(recheck->during).text);
    return true;
}
