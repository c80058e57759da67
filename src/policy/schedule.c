#include "policy/schedule.h"

#include "policy/calendar.h"

#define NEVER INT64_MAX

/* The point that an occurrence, not yet over at `from`, offers as the answer to a search. */
typedef int64_t (*PointOf)(Occurrence occurrence, WallTime from, Span throttle);

static int64_t stale_point(Occurrence occurrence, WallTime from, Span throttle)
{
    return CLAMP(from.us + throttle.us, occurrence.start.us, occurrence.end.us);
}

static int64_t edge_point(Occurrence occurrence, WallTime from, Span throttle G_GNUC_UNUSED)
{
    return occurrence.start.us >= from.us ? occurrence.start.us : occurrence.end.us;
}

static int64_t earliest_of_day(const Week *week, const LocalDay *day, WallTime from, PointOf point)
{
    int64_t earliest = NEVER;

    for (unsigned i = 0; i < week->times->len; i++) {
        WeekTime time = g_array_index(week->times, WeekTime, i);
        Occurrence found[2];
        unsigned count = calendar_occurrences(day, time.first, time.last, found);

        for (unsigned j = 0; j < count; j++)
            if (found[j].end.us >= from.us)
                earliest = MIN(earliest, point(found[j], from, week->throttle));
    }
    return earliest;
}

static int64_t earliest_of_week(const Schedule *schedule, const Week *week, WallTime from,
                                PointOf point)
{
    int64_t earliest = NEVER, last_day = NEVER;

    /* Yesterday's range may still be running, and a clock put back can return to a day. */
    for (int64_t day = calendar_day_of(schedule->zone, from) - 2; day <= last_day; day++) {
        if (!week_has_day(week, calendar_weekday(day)) ||
            (schedule->holidays && g_hash_table_contains(schedule->holidays, &day)))
            continue;

        LocalDay local = calendar_day(schedule->zone, day);
        int64_t found = earliest_of_day(week, &local, from, point);
        if (found < earliest) {
            earliest = found;
            last_day = calendar_day_of(schedule->zone, (WallTime){found}) + 1;
        }
    }
    return earliest;
}

static int64_t earliest_point(const Schedule *schedule, WallTime from, PointOf point)
{
    int64_t earliest = NEVER;

    for (unsigned i = 0; i < schedule->weeks->len; i++) {
        int64_t found = earliest_of_week(schedule, schedule->weeks->pdata[i], from, point);

        earliest = MIN(earliest, found);
    }
    return earliest;
}

WallTime schedule_stale_from(const Schedule *schedule, WallTime dated)
{
    int64_t by_pattern = earliest_point(schedule, dated, stale_point);

    return (WallTime){MIN(by_pattern, dated.us + schedule->lifetime.us)};
}

bool schedule_predates(const Schedule *schedule, WallTime made, WallTime dated)
{
    return earliest_point(schedule, (WallTime){made.us + 1}, edge_point) <= dated.us;
}

/* Minutes `from` up to `until` count from the midnight of a day that the pattern names. */
static Activity activity_of(const Week *week, int from, int until)
{
    Activity activity = ACTIVITY_NONE;

    for (unsigned i = 0; i < week->times->len; i++) {
        WeekTime time = g_array_index(week->times, WeekTime, i);

        if (time.first < time.last && time.first < until && time.last > from)
            return ACTIVITY_RANGE;
        if (time.first >= from && time.first < until)
            activity = ACTIVITY_MOMENT;
    }
    return activity;
}

Activity schedule_activity(const Schedule *schedule, int weekday, int minute, int minutes)
{
    Activity most = ACTIVITY_NONE;

    for (unsigned i = 0; i < schedule->weeks->len; i++) {
        const Week *week = schedule->weeks->pdata[i];

        for (int days_ago = 0; days_ago <= 1; days_ago++) {
            int from = minute + days_ago * MINUTES_PER_DAY;
            Activity activity = week_has_day(week, (weekday + 6 - days_ago) % 7 + 1)
                                    ? activity_of(week, from, from + minutes)
                                    : ACTIVITY_NONE;

            most = MAX(most, activity);
        }
    }
    return most;
}
