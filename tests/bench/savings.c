/*
 * Calls saved: a simulated week of a client that asks once a minute, with copies judged by weir's
 * own schedule code. Each pattern is set beside the best fixed lifetimes.
 */
#include "policy/schedule.h"

#include <stdio.h>

enum { DAY = 24 * 60, WEEK = 7 * DAY, MONDAY = 1799020800 /* 2027-01-04 00:00 UTC */ };

/* The origin's data changes in every minute from `first` to `last`, Monday to Friday. */
typedef struct {
    const char *name, *pattern;
    int first, last;
} Feed;

typedef struct {
    int calls;
    int staleness; /* the most minutes for which a change went unseen */
} Outcome;

static bool changes(const Feed *feed, int minute)
{
    int day = minute / DAY % 7, time = minute % DAY;

    return day < 5 && time >= feed->first && time <= feed->last;
}

/* The client starts at minute `start`, before the week that is counted, and asks at second 30. */
static Outcome replay(const Feed *feed, const Schedule *schedule, int start)
{
    Outcome outcome = {0};
    WallTime stale_from = {0};
    int unseen = 0;

    for (int minute = start; minute < 2 * WEEK; minute++) {
        WallTime now = {span_seconds(MONDAY + minute * 60 + 30).us};
        bool counted = minute >= WEEK;

        if (now.us >= stale_from.us) {
            stale_from = schedule_stale_from(schedule, now);
            outcome.calls += counted;
            unseen = 0;
        } else if (unseen > 0 || changes(feed, minute)) {
            unseen++;
        }
        if (counted)
            outcome.staleness = MAX(outcome.staleness, unseen);
    }
    return outcome;
}

/* A lifetime knows nothing of the feed's hours, so it is judged at its worst starting time. */
static Outcome replay_lifetime(const Feed *feed, Schedule *schedule, int minutes)
{
    Outcome worst = {0};

    schedule->lifetime = span_minutes(minutes);
    for (int start = 0; start < minutes; start++) {
        Outcome outcome = replay(feed, schedule, start);

        worst.calls = MAX(worst.calls, outcome.calls);
        worst.staleness = MAX(worst.staleness, outcome.staleness);
    }
    return worst;
}

static void print_row(const char *feed, const char *policy, Outcome outcome)
{
    printf("| %s | %s | %d | %d |\n", feed, policy, outcome.calls, outcome.staleness);
}

static void print_lifetime(const Feed *feed, Schedule *schedule, int minutes, const char *why)
{
    g_autofree char *policy = g_strdup_printf("%d min lifetime: %s", minutes, why);

    print_row("", policy, replay_lifetime(feed, schedule, minutes));
}

static void compare(const Feed *feed)
{
    size_t fault;
    g_autoptr(GTimeZone) zone = g_time_zone_new_utc();
    g_autoptr(GPtrArray) weeks = g_ptr_array_new();
    g_autoptr(Week) week = week_parse(feed->pattern, &fault, NULL);
    g_autoptr(GString) quoted = g_string_new(feed->pattern);
    Schedule schedule = {.weeks = weeks, .lifetime = SPAN_FOREVER, .zone = zone};

    g_ptr_array_add(weeks, week);
    Outcome outcome = replay(feed, &schedule, 0);
    g_string_replace(quoted, "|", "\\|", 0);
    print_row(feed->name, quoted->str, outcome);

    g_ptr_array_set_size(weeks, 0);
    print_lifetime(feed, &schedule, outcome.staleness + 1, "as fresh");
    print_lifetime(feed, &schedule, (WEEK + outcome.calls - 1) / outcome.calls, "as cheap");
}

int main(void)
{
    static const Feed feeds[] = {
        {"daily at 04:00", "1-5|0400|0", 4 * 60, 4 * 60},
        {"market hours", "1-5|0930-1600|60", 9 * 60 + 30, 16 * 60},
        {"market hours", "1-5|0930-1600|300", 9 * 60 + 30, 16 * 60},
    };

    printf("### A week of asking once a minute (%d requests)\n\n"
           "| Data changes | Policy | Origin calls | Worst staleness, min |\n"
           "| --- | --- | ---: | ---: |\n",
           WEEK);
    for (size_t i = 0; i < G_N_ELEMENTS(feeds); i++)
        compare(&feeds[i]);
    printf("\n");
    return 0;
}
