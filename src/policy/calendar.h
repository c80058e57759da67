/*
 * Days and times of day in a zone, and the instants at which they happen.
 *
 * A local time that a clock change skips happens at the jump; one that it repeats happens twice.
 * GLib's own choice there varies by zone, so only its look-up from UTC to an offset is used.
 */
#pragma once

#include "base/time.h"

#include <glib.h>

enum { MINUTES_PER_DAY = 24 * 60 };

/* Days count from 1970-01-01. */
int64_t calendar_day_of(GTimeZone *zone, WallTime time);
int calendar_weekday(int64_t day); /* 1 is Monday */

/* "2027-12-25". */
bool calendar_parse_day(const char *text, int64_t *day, GError **error);

/* Takes "0400", "04:00" or "4:00", up to "24:00", off the front of `cursor`. */
bool calendar_take_minute(const char **cursor, int *minute);

/* A day and the next, with the clock change that falls near them, if any. In seconds. */
typedef struct {
    int64_t midnight; /* as if the zone were UTC */
    int64_t offset_before, change, offset_after;
} LocalDay;

LocalDay calendar_day(GTimeZone *zone, int64_t day);

typedef struct {
    WallTime start, end; /* both included */
} Occurrence;

/* When the clock shows minutes `first` to `last`, which may run into the next day: 1 or 2 times. */
unsigned calendar_occurrences(const LocalDay *day, int first, int last, Occurrence found[2]);

/*
 * ISO 8601, where the seconds or the whole time of day may be left off, or "@" and seconds since
 * 1970. Without an offset it is local to `zone`, and an error if a clock change makes it unclear.
 */
bool calendar_parse_time(GTimeZone *zone, const char *text, WallTime *time, GError **error);

/* "2027-05-07T21:00:00+01:00". */
char *calendar_format_time(GTimeZone *zone, WallTime time);
