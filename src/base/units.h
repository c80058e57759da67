/* Durations and sizes as people write them. */
#pragma once

#include "base/time.h"

#include <glib.h>

enum { UNITS_MAX_DAYS = 3650, UNITS_MAX_TEBIBYTES = 1024 };

/* "250ms", "1h30m", "5 min" or "0". Any other bare number is an error that asks for the unit. */
bool units_parse_span(const char *text, Span *span, GError **error);

/* "64M", "1G". */
bool units_parse_size(const char *text, int64_t *size, GError **error);

/* Returned by value, so that `units_format_span(wait).text` can be a printf argument. */
typedef struct {
    char text[32];
} UnitsText;

/* "4m51s", "250ms", "forever". From a minute up, milliseconds are left off. */
UnitsText units_format_span(Span span);
UnitsText units_format_size(int64_t size);
