#include "policy/calendar.h"

#include "base/error.h"

#include <string.h>

#define DAY_SECONDS INT64_C(86400)
#define END_SECOND INT64_C(29348006400) /* 2900, well before GLib's zone rules run out */

enum { JULIAN_1970 = 719163, WEEKDAY_1970 = 4 };

static int64_t offset_at(GTimeZone *zone, int64_t second)
{
    return g_time_zone_get_offset(zone,
                                  g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, second));
}

int64_t calendar_day_of(GTimeZone *zone, WallTime time)
{
    int64_t second = span_floor_seconds((Span){time.us});
    int64_t local = second + offset_at(zone, second);

    return local / DAY_SECONDS - (local % DAY_SECONDS < 0);
}

int calendar_weekday(int64_t day)
{
    return (int)((day % 7 + 7 + WEEKDAY_1970 - 1) % 7) + 1;
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

static int number_at(const char *text, size_t digits)
{
    int number = 0;

    for (size_t i = 0; i < digits; i++)
        number = number * 10 + g_ascii_digit_value(text[i]);
    return number;
}

bool calendar_parse_day(const char *text, int64_t *day, GError **error)
{
    if (count_digits(text) != 4 || text[4] != '-' || count_digits(text + 5) != 2 ||
        text[7] != '-' || count_digits(text + 8) != 2 || text[10])
        return error_set(error, ERROR_INVALID, "\"%s\" is not a date; write it like 2027-12-25",
                         text);

    GDateYear year = (GDateYear)number_at(text, 4);
    GDateMonth month = (GDateMonth)number_at(text + 5, 2);
    GDateDay day_of_month = (GDateDay)number_at(text + 8, 2);
    if (!g_date_valid_dmy(day_of_month, month, year))
        return error_set(error, ERROR_INVALID, "there is no day %s; the order is year-month-day",
                         text);

    GDate date;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, day_of_month, month, year);
    *day = (int64_t)g_date_get_julian(&date) - JULIAN_1970;
    return true;
}

bool calendar_take_minute(const char **cursor, int *minute)
{
    const char *text = *cursor, *minutes;
    size_t digits = count_digits(text);

    if (digits == 4) {
        digits = 2;
        minutes = text + 2;
    } else if (digits >= 1 && digits <= 2 && text[digits] == ':' &&
               count_digits(text + digits + 1) == 2) {
        minutes = text + digits + 1;
    } else {
        return false;
    }
    *minute = number_at(text, digits) * 60 + number_at(minutes, 2);
    if (number_at(minutes, 2) >= 60 || *minute > MINUTES_PER_DAY)
        return false;
    *cursor = minutes + 2;
    return true;
}

/* No zone is a day from UTC, and none changes its clocks twice in four days. */
LocalDay calendar_day(GTimeZone *zone, int64_t day)
{
    int64_t before = (day - 1) * DAY_SECONDS, after = (day + 3) * DAY_SECONDS;
    LocalDay local = {.midnight = day * DAY_SECONDS,
                      .offset_before = offset_at(zone, before),
                      .offset_after = offset_at(zone, after)};

    while (local.offset_before != local.offset_after && after - before > 1) {
        int64_t middle = before + (after - before) / 2;

        if (offset_at(zone, middle) == local.offset_before)
            before = middle;
        else
            after = middle;
    }
    local.change = after;
    return local;
}

static Occurrence between(int64_t start, int64_t end)
{
    return (Occurrence){{span_seconds(start).us}, {span_seconds(end).us}};
}

unsigned calendar_occurrences(const LocalDay *day, int first, int last, Occurrence found[2])
{
    int64_t start = day->midnight + (int64_t)first * 60, end = day->midnight + (int64_t)last * 60;
    unsigned count = 0;

    if (start - day->offset_before < day->change)
        found[count++] =
            between(start - day->offset_before, MIN(end - day->offset_before, day->change));
    if (end - day->offset_after >= day->change)
        found[count++] =
            between(MAX(start - day->offset_after, day->change), end - day->offset_after);

    if (count == 0)
        found[count++] = between(day->change, day->change);
    if (count == 2 && found[0].end.us == found[1].start.us) {
        found[0].end = found[1].end;
        count = 1;
    }
    return count;
}

/* GLib wants the seconds. */
static char *complete_time(const char *text)
{
    g_autoptr(GString) whole = g_string_new(text);
    const char *colon = strchr(text, ':'), *clock = strpbrk(text, "Tt ");

    if (!clock)
        g_string_append(whole, "T00:00:00");
    else if (colon == clock + 3 && count_digits(colon + 1) == 2 && colon[3] != ':')
        g_string_insert(whole, colon + 3 - text, ":00");
    return g_ascii_strup(whole->str, -1);
}

static bool parse_iso(const char *text, GTimeZone *zone, WallTime *time)
{
    g_autoptr(GDateTime) parsed = g_date_time_new_from_iso8601(text, zone);

    if (parsed)
        time->us =
            span_seconds(g_date_time_to_unix(parsed)).us + g_date_time_get_microsecond(parsed);
    return parsed != NULL;
}

/* `time` comes in as if the zone were UTC. */
static bool localise(GTimeZone *zone, const char *text, WallTime *time, GError **error)
{
    int64_t local = span_floor_seconds((Span){time->us});
    LocalDay day = calendar_day(zone, local / DAY_SECONDS);
    bool before = local - day.offset_before < day.change;
    bool after = local - day.offset_after >= day.change;

    if (before == after)
        return error_set(error, ERROR_INVALID,
                         "a clock change %s %s in %s; add an offset, like Z or +01:00",
                         before ? "repeats" : "skips", text, g_time_zone_get_identifier(zone));
    time->us -= span_seconds(before ? day.offset_before : day.offset_after).us;
    return true;
}

bool calendar_parse_time(GTimeZone *zone, const char *text, WallTime *time, GError **error)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autofree char *whole = complete_time(text);
    bool is_local = false;

    if (text[0] == '@' && g_ascii_isdigit(text[1])) {
        char *end;
        double seconds = g_ascii_strtod(text + 1, &end);

        time->us = *end || seconds >= END_SECOND ? -1 : (int64_t)(seconds * G_USEC_PER_SEC);
    } else if (!parse_iso(whole, NULL, time) && !(is_local = parse_iso(whole, utc, time))) {
        time->us = -1;
    }
    if (time->us < 0 || time->us >= span_seconds(END_SECOND).us)
        return error_set(error, ERROR_INVALID,
                         "\"%s\" is not a time from 1970 to 2899; write it like "
                         "2027-05-07T20:00:00Z, \"2027-05-07 20:00\" or @1809720000",
                         text);
    return !is_local || localise(zone, text, time, error);
}

char *calendar_format_time(GTimeZone *zone, WallTime time)
{
    int64_t second = span_floor_seconds((Span){time.us});
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(CLAMP(second, 0, END_SECOND * 2));
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);

    return g_date_time_format_iso8601(local);
}
