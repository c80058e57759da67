/* Week patterns, DAYS|TIMES|THROTTLE: the local times at which an API's data changes. */
#pragma once

#include "base/time.h"

#include <glib.h>

enum { WEEK_MAX_TIMES = 1440 };

/* Minutes from midnight, both included. Equal for a moment; `last` passes 24:00 over midnight. */
typedef struct {
    int first, last;
} WeekTime;

typedef struct {
    unsigned days; /* bit 1 is Monday */
    GArray *times; /* WeekTime, in order */
    Span throttle;
} Week;

/* On failure `fault` is the offset of the mistake in `text`. */
Week *week_parse(const char *text, size_t *fault, GError **error);
void week_free(Week *week);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Week, week_free)

/* The same text for all spellings of a pattern. */
char *week_format(const Week *week);

bool week_has_ranges(const Week *week);

static inline bool week_has_day(const Week *week, int weekday)
{
    return week->days >> weekday & 1;
}

/* "Monday" for 1. */
const char *week_day_name(int weekday);
