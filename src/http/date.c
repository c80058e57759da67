#include "http/date.h"

#include <glib.h>
#include <string.h>
#include <time.h>

/* strptime and strftime would follow the locale, and strptime takes far more than the RFC does. */
static const char *const days[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                   "Thursday", "Friday", "Saturday"};
static const char *const months[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

/*
 * a, A: a day's name, short or whole; b: a month's; d, y, h, m, s: one digit of the day, year,
 * hour, minute or second; e: a digit of the day, or a space. The rest stands for itself, in either
 * case.
 */
static const char *const layouts[] = {
    "a, dd b yyyy hh:mm:ss GMT",
    "A, dd-b-yy hh:mm:ss GMT",
    "a b ed hh:mm:ss yyyy",
};

typedef struct {
    int year, year_digits, month, day, hour, minute, second;
} Parts;

/* Takes the first `limit` letters of one of the names. Returns its number from 1, or 0. */
static int take_name(const char **text, const char *const *names, int count, size_t limit)
{
    for (int i = 0; i < count; i++) {
        size_t size = MIN(strlen(names[i]), limit);

        if (g_ascii_strncasecmp(*text, names[i], size) == 0) {
            *text += size;
            return i + 1;
        }
    }
    return 0;
}

static bool take_digit(const char **text, int *number)
{
    if (!g_ascii_isdigit(**text))
        return false;
    *number = *number * 10 + (*(*text)++ - '0');
    return true;
}

static bool take_literal(const char **text, char literal)
{
    if (g_ascii_toupper(**text) != literal)
        return false;
    (*text)++;
    return true;
}

static bool take(const char **text, char symbol, Parts *parts)
{
    switch (symbol) {
    case 'a':
    case 'A':
        return take_name(text, days, G_N_ELEMENTS(days), symbol == 'a' ? 3 : SIZE_MAX) != 0;
    case 'b':
        parts->month = take_name(text, months, G_N_ELEMENTS(months), 3);
        return parts->month != 0;
    case 'e':
        return take_literal(text, ' ') || take_digit(text, &parts->day);
    case 'd':
        return take_digit(text, &parts->day);
    case 'y':
        parts->year_digits++;
        return take_digit(text, &parts->year);
    case 'h':
        return take_digit(text, &parts->hour);
    case 'm':
        return take_digit(text, &parts->minute);
    case 's':
        return take_digit(text, &parts->second);
    default:
        return take_literal(text, symbol);
    }
}

static bool match(const char *text, const char *layout, Parts *parts)
{
    *parts = (Parts){0};
    while (*layout)
        if (!take(&text, *layout++, parts))
            return false;
    return text[strspn(text, " \t")] == '\0';
}

static struct tm calendar_of(WallTime time)
{
    time_t seconds = span_floor_seconds((Span){time.us});
    struct tm calendar = {0};

    gmtime_r(&seconds, &calendar);
    return calendar;
}

static bool to_time(Parts parts, WallTime now, WallTime *time)
{
    if (parts.year_digits == 2) {
        int latest = calendar_of(now).tm_year + 1900 + 50;

        parts.year = latest - (latest - parts.year) % 100;
    }
    if (!g_date_valid_dmy((GDateDay)parts.day, parts.month, (GDateYear)parts.year) ||
        parts.hour > 23 || parts.minute > 59 || parts.second > 60)
        return false;

    struct tm calendar = {.tm_year = parts.year - 1900,
                          .tm_mon = parts.month - 1,
                          .tm_mday = parts.day,
                          .tm_hour = parts.hour,
                          .tm_min = parts.minute,
                          .tm_sec = parts.second};
    *time = (WallTime){span_seconds(timegm(&calendar)).us};
    return true;
}

bool date_parse(const char *text, WallTime now, WallTime *time)
{
    Parts parts;

    for (size_t i = 0; text && i < G_N_ELEMENTS(layouts); i++)
        if (match(text, layouts[i], &parts))
            return to_time(parts, now, time);
    return false;
}

DateText date_format(WallTime time)
{
    struct tm calendar = calendar_of(time);
    DateText date;

    g_snprintf(date.text, sizeof date.text, "%.3s, %02d %s %04d %02d:%02d:%02d GMT",
               days[calendar.tm_wday], calendar.tm_mday, months[calendar.tm_mon],
               calendar.tm_year + 1900, calendar.tm_hour, calendar.tm_min, calendar.tm_sec);
    return date;
}
