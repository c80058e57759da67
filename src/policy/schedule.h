/* When a copy goes stale under a rule's `fresh` lines. */
#pragma once

#include "policy/settings.h"

/* The earliest of all lines, for a copy whose request was sent at `dated`. */
WallTime schedule_stale_from(const Schedule *schedule, WallTime dated);

/*
 * Whether data made at `made` predates the latest week-pattern moment, range start or range end at
 * or before `dated`: the one that called for this fetch. Plain durations have no moments.
 */
bool schedule_predates(const Schedule *schedule, WallTime made, WallTime dated);
