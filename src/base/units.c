#include "base/units.h"

#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define SECOND INT64_C(1000000)
#define KIBI INT64_C(1024)

enum { SPELLINGS = 5 };

typedef struct {
    int64_t worth;
    const char *names[SPELLINGS]; /* the first is the one that weir writes */
} Unit;

/* Largest first, and ended by a worth of 0. */
static const Unit time_units[] = {
    {SECOND * 86400, {"d", "day", "days"}},
    {SECOND * 3600, {"h", "hr", "hrs", "hour", "hours"}},
    {SECOND * 60, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {SECOND / 1000, {"ms", "msec", "millisecond", "milliseconds"}},
    {0},
};

static const Unit size_units[] = {
    {KIBI << 30, {"T", "TB", "TiB"}}, {KIBI << 20, {"G", "GB", "GiB"}},
    {KIBI << 10, {"M", "MB", "MiB"}}, {KIBI, {"K", "KB", "KiB"}},
    {1, {"B", "byte", "bytes"}},      {0},
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* Digits with an optional fraction: none of strtod's signs, exponents or hexadecimal. */
static bool take_number(const char **cursor, double *number)
{
    static const char digits[] = "0123456789";
    size_t size = strspn(*cursor, digits);

    if ((*cursor)[size] == '.' && g_ascii_isdigit((*cursor)[size + 1]))
        size += 1 + strspn(*cursor + size + 1, digits);

    g_autofree char *spelt = g_strndup(*cursor, size);
    *number = g_ascii_strtod(spelt, NULL);
    *cursor = skip_blanks(*cursor + size);
    return size > 0;
}

static const Unit *take_unit(const char **cursor, const Unit *units)
{
    Text word = {*cursor, 0};

    while (g_ascii_isalpha(word.data[word.size]))
        word.size++;
    *cursor = skip_blanks(word.data + word.size);
    for (const Unit *unit = units; unit->worth; unit++)
        for (int i = 0; i < SPELLINGS && unit->names[i]; i++)
            if (text_is(word, unit->names[i]))
                return unit;
    return NULL;
}

static bool is_bare_number(const char *text, double *number)
{
    return take_number(&text, number) && !*text;
}

bool units_parse_span(const char *text, Span *span, GError **error)
{
    const char *cursor = skip_blanks(text);
    double number, total = 0;

    if (is_bare_number(cursor, &number)) {
        *span = SPAN_ZERO;
        return number == 0 ||
               error_set(error, ERROR_INVALID, "\"%s\" needs a unit: ms, s, m, h or d", text);
    }
    for (const Unit *allowed = time_units; *cursor || allowed == time_units;) {
        const Unit *unit = take_number(&cursor, &number) ? take_unit(&cursor, allowed) : NULL;

        if (!unit)
            return error_set(error, ERROR_INVALID,
                             "\"%s\" is not a duration; write it like 250ms, 30s, 5m, 1h30m or 1d",
                             text);
        total += number * (double)unit->worth;
        allowed = unit + 1;
    }
    if (total > (double)span_days(UNITS_MAX_DAYS).us)
        return error_set(error, ERROR_TOO_LARGE, "\"%s\" is too long; the most is %dd", text,
                         UNITS_MAX_DAYS);
    span->us = (int64_t)(total + 0.5);
    return true;
}

bool units_parse_size(const char *text, int64_t *size, GError **error)
{
    const char *cursor = skip_blanks(text);
    double number;

    if (is_bare_number(cursor, &number)) {
        *size = 0;
        return number == 0 ||
               error_set(error, ERROR_INVALID, "\"%s\" needs a unit: B, K, M, G or T", text);
    }

    const Unit *unit = take_number(&cursor, &number) ? take_unit(&cursor, size_units) : NULL;
    if (!unit || *cursor)
        return error_set(error, ERROR_INVALID,
                         "\"%s\" is not a size; write it like 512K, 64M or 1G", text);
    number *= (double)unit->worth;
    if (number > (double)(UNITS_MAX_TEBIBYTES * size_units[0].worth))
        return error_set(error, ERROR_TOO_LARGE, "\"%s\" is too large; the most is %dT", text,
                         UNITS_MAX_TEBIBYTES);
    *size = (int64_t)number;
    return true;
}

UnitsText units_format_span(Span span)
{
    UnitsText out = {"-"};
    size_t used = span.us < 0;
    int64_t rest = span.us < 0 ? -MAX(span.us, -SPAN_FOREVER.us) : span.us;

    if (span_is_forever(span))
        return (UnitsText){"forever"};
    if (rest < SECOND / 1000)
        return (UnitsText){"0s"};
    if (rest >= SECOND * 60)
        rest -= rest % SECOND;
    for (const Unit *unit = time_units; unit->worth; unit++) {
        if (rest >= unit->worth)
            used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%" PRId64 "%s",
                                     rest / unit->worth, unit->names[0]);
        rest %= unit->worth;
    }
    return out;
}

UnitsText units_format_size(int64_t size)
{
    const Unit *unit = size_units;
    UnitsText out;

    while (unit->worth > 1 && size < unit->worth)
        unit++;
    g_snprintf(out.text, sizeof out.text, "%.*f%s", size % unit->worth != 0,
               (double)size / (double)unit->worth, unit->names[0]);
    return out;
}
