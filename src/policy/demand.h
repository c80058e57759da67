/* Forecasts the calls that one URL costs if it is asked for all the time. */
#pragma once

#include "policy/settings.h"

/* Upper bounds, for a week with no holiday or clock change; INFINITY if nothing bounds them. */
typedef struct {
    double busiest_day, week;
} Demand;

/* Rechecks and polls are left out, as their number depends on the answers. */
Demand demand_of(const Settings *settings);

/* How many such URLs the quota has room for. */
double demand_room(Demand demand, const Quota *quota);

/* The quota's window, or the longest time between its resets. */
Span demand_quota_period(const Quota *quota);
