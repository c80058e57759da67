#include "policy/week.h"

#include "base/error.h"
#include "base/units.h"
#include "policy/calendar.h"

#include <string.h>

const char *week_day_name(int weekday)
{
    static const char *const names[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                        "Friday", "Saturday", "Sunday"};

    return names[weekday - 1];
}

/* Each parser below leaves the cursor on the fault when it fails. */

static void skip_blanks(const char **cursor)
{
    *cursor += strspn(*cursor, " \t");
}

static bool take(const char **cursor, const char *mark)
{
    skip_blanks(cursor);
    if (!g_str_has_prefix(*cursor, mark))
        return false;
    *cursor += strlen(mark);
    skip_blanks(cursor);
    return true;
}

/* A range copied from a web page has an en dash. */
static bool take_dash(const char **cursor)
{
    return take(cursor, "-") || take(cursor, "\u2013");
}

static int word_size(const char *text)
{
    return (int)strcspn(text, " \t,-|");
}

static bool parse_day(const char **cursor, int *weekday, GError **error)
{
    size_t size = 0;

    while (g_ascii_isalnum((*cursor)[size]))
        size++;
    for (*weekday = 1; *weekday <= 7; ++*weekday) {
        if ((size == 1 && **cursor == '0' + *weekday) ||
            (size >= 3 && g_ascii_strncasecmp(*cursor, week_day_name(*weekday), size) == 0)) {
            *cursor += size;
            return true;
        }
    }
    return error_set(error, ERROR_INVALID,
                     "\"%.*s\" is not a day; use 1 (Monday) to 7 (Sunday), or mon to sun",
                     word_size(*cursor), *cursor);
}

static bool parse_days(const char **cursor, Week *week, GError **error)
{
    do {
        int day, last;

        if (!parse_day(cursor, &day, error))
            return false;
        last = day;
        if (take_dash(cursor) && !parse_day(cursor, &last, error))
            return false;
        for (; day != last; day = day % 7 + 1)
            week->days |= 1U << day;
        week->days |= 1U << last;
    } while (take(cursor, ","));

    if (!take(cursor, "|"))
        return error_set(error, ERROR_INVALID,
                         "expected \"|\" and times after the days, as in 1-5|0930-1600|60");
    return true;
}

static bool parse_minute(const char **cursor, int *minute, GError **error)
{
    return calendar_take_minute(cursor, minute) ||
           error_set(error, ERROR_INVALID,
                     "\"%.*s\" is not a time of day; write 0000 to 2359, like 0930 or 9:30",
                     word_size(*cursor), *cursor);
}

static bool parse_time(const char **cursor, WeekTime *time, GError **error)
{
    const char *start = *cursor;

    if (!parse_minute(cursor, &time->first, error))
        return false;
    if (time->first == MINUTES_PER_DAY) {
        *cursor = start;
        return error_set(error, ERROR_INVALID, "2400 can only end a range; a day starts at 0000");
    }
    time->last = time->first;
    if (!take_dash(cursor))
        return true;
    if (!parse_minute(cursor, &time->last, error))
        return false;
    if (time->last == time->first) {
        *cursor = start;
        return error_set(error, ERROR_INVALID,
                         "this range ends when it starts; write one time for a moment, or "
                         "0000-2400 for the whole day");
    }
    if (time->last < time->first)
        time->last += MINUTES_PER_DAY;
    return true;
}

static int compare_times(gconstpointer left, gconstpointer right)
{
    const WeekTime *a = left, *b = right;

    return a->first != b->first ? a->first - b->first : a->last - b->last;
}

static bool parse_times(const char **cursor, Week *week, GError **error)
{
    do {
        WeekTime time;

        if (week->times->len == WEEK_MAX_TIMES)
            return error_set(error, ERROR_TOO_LARGE,
                             "a pattern holds at most %d times; use a range with a throttle",
                             WEEK_MAX_TIMES);
        if (!parse_time(cursor, &time, error))
            return false;
        g_array_append_val(week->times, time);
    } while (take(cursor, ","));
    g_array_sort(week->times, compare_times);

    if (**cursor && !take(cursor, "|"))
        return error_set(error, ERROR_INVALID,
                         "expected \",\" and another time, or \"|\" and a throttle; times use "
                         "the 24-hour clock");
    return true;
}

static bool parse_throttle(const char *text, Week *week, GError **error)
{
    g_autofree char *in_seconds = g_strconcat(text, "s", NULL);

    if (!*text || units_parse_span(text, &week->throttle, NULL) ||
        units_parse_span(in_seconds, &week->throttle, NULL))
        return true;
    return error_set(error, ERROR_INVALID,
                     "\"%s\" is not a throttle; write seconds, like 60, or a duration, like 5m",
                     text);
}

Week *week_parse(const char *text, size_t *fault, GError **error)
{
    g_autoptr(Week) week = g_new0(Week, 1);
    const char *cursor = text;

    week->times = g_array_new(false, false, sizeof(WeekTime));
    skip_blanks(&cursor);
    if (parse_days(&cursor, week, error) && parse_times(&cursor, week, error) &&
        parse_throttle(cursor, week, error))
        return g_steal_pointer(&week);
    *fault = (size_t)(cursor - text);
    return NULL;
}

void week_free(Week *week)
{
    g_array_unref(week->times);
    g_free(week);
}

bool week_has_ranges(const Week *week)
{
    for (unsigned i = 0; i < week->times->len; i++) {
        WeekTime time = g_array_index(week->times, WeekTime, i);

        if (time.first != time.last)
            return true;
    }
    return false;
}

static void format_days(GString *text, const Week *week)
{
    for (int day = 1; day <= 7; day++) {
        if (!week_has_day(week, day))
            continue;
        if (!week_has_day(week, day - 1))
            g_string_append_printf(text, "%s%d", text->len ? "," : "", day);
        else if (!week_has_day(week, day + 1))
            g_string_append_printf(text, "-%d", day);
    }
}

static void format_minute(GString *text, char before, int minute)
{
    if (minute > MINUTES_PER_DAY)
        minute -= MINUTES_PER_DAY;
    g_string_append_printf(text, "%c%02d%02d", before, minute / 60, minute % 60);
}

char *week_format(const Week *week)
{
    GString *text = g_string_new(NULL);

    format_days(text, week);
    for (unsigned i = 0; i < week->times->len; i++) {
        WeekTime time = g_array_index(week->times, WeekTime, i);

        format_minute(text, i ? ',' : '|', time.first);
        if (time.last != time.first)
            format_minute(text, '-', time.last);
    }
    if (week->throttle.us)
        g_string_append_printf(text, "|%s", units_format_span(week->throttle).text);
    return g_string_free(text, false);
}
