#include "policy/demand.h"

#include "policy/schedule.h"

#include <math.h>

/* How many steps start within `span`. */
static double steps_in(Span span, Span step)
{
    if (span.us == 0)
        return 0;
    if (step.us == 0)
        return INFINITY;

    int64_t steps = (span.us + step.us - 1) / step.us;
    return (double)steps;
}

/* A range costs a call for each throttle in it, and one more at its end. */
static double calls_of_pattern(const Week *week, Span interval)
{
    double calls = 0;

    for (unsigned i = 0; i < week->times->len; i++) {
        WeekTime time = g_array_index(week->times, WeekTime, i);

        calls +=
            1 + steps_in(span_minutes(time.last - time.first), span_max(week->throttle, interval));
    }
    return calls;
}

static double calls_of_day(const Settings *settings, int weekday)
{
    const Schedule *schedule = settings->schedule;
    double by_gate = steps_in(span_days(1), settings->interval), calls = 0;

    if (settings->fresh != FRESH_SCHEDULED)
        return by_gate;
    if (!span_is_forever(schedule->lifetime))
        calls = steps_in(span_days(1), schedule->lifetime);
    for (unsigned i = 0; i < schedule->weeks->len; i++)
        if (week_has_day(schedule->weeks->pdata[i], weekday))
            calls += calls_of_pattern(schedule->weeks->pdata[i], settings->interval);
    return MIN(calls, by_gate);
}

Demand demand_of(const Settings *settings)
{
    Demand demand = {0};

    for (int weekday = 1; weekday <= 7; weekday++) {
        double calls = calls_of_day(settings, weekday);

        demand.busiest_day = MAX(demand.busiest_day, calls);
        demand.week += calls;
    }
    return demand;
}

Span demand_quota_period(const Quota *quota)
{
    if (quota->kind == QUOTA_ROLLING)
        return quota->window;
    return span_days(quota->kind == QUOTA_DAILY ? 1 : 31);
}

double demand_room(Demand demand, const Quota *quota)
{
    double days = (double)demand_quota_period(quota).us / (double)span_days(1).us;

    return quota->count / (days * (days < 7 ? demand.busiest_day : demand.week / 7));
}
