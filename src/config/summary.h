/* A config in words, for people. No secret is shown. */
#pragma once

#include "config/config.h"

/* Each section with what it sets, a chart of its week, and the calls that it can cost. */
char *summary_of_config(const Config *config);

/* A line for each setting in force on a route, with the place that sets it. */
char *summary_of_route(const Config *config, const Route *route);
