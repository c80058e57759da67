/* When a copy goes stale under a rule's `fresh` lines. */
#pragma once

#include "policy/settings.h"
#include "policy/week.h"

/* It borrows all its parts, and has a pattern or a lifetime. */
struct Schedule {
    const GPtrArray *weeks; /* Week */
    Span lifetime;          /* the shortest plain duration, or SPAN_FOREVER */
    GTimeZone *zone;
    GHashTable *holidays; /* a set of int64_t calendar days, or NULL */
};

/* The earliest of all lines, for a copy whose request was sent at `dated`. */
WallTime schedule_stale_from(const Schedule *schedule, WallTime dated);

/*
 * Whether data made at `made` predates the latest week-pattern moment, range start or range end at
 * or before `dated`: the one that called for this fetch. Plain durations have no moments.
 */
bool schedule_predates(const Schedule *schedule, WallTime made, WallTime dated);

typedef enum { ACTIVITY_NONE, ACTIVITY_MOMENT, ACTIVITY_RANGE } Activity;

/* For charts: what an ordinary week holds in `minutes` minutes from `minute` of `weekday`. */
Activity schedule_activity(const Schedule *schedule, int weekday, int minute, int minutes);
