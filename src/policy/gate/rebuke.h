/* Reads how long an origin wants to be left alone. */
#pragma once

#include "base/time.h"
#include "http/fields.h"

#define REBUKE_LONGEST span_days(32)

/* The origin's clock, from Date. False if there is none that makes sense. */
bool rebuke_date(const Fields *fields, WallTime now, WallTime *date);

/* Retry-After (RFC 9110 10.2.3), read against Date. 0 if it is absent, past or nonsense. */
Span rebuke_retry_after(const Fields *fields, WallTime now);

/* The time to the last reset of the rate limits that have no calls left, or 0. */
Span rebuke_exhausted(const Fields *fields, WallTime now);

/* `first`, doubled for each strike after the first, up to `most` unless it began above that. */
Span rebuke_backoff(Span first, int64_t strikes, Span most);
