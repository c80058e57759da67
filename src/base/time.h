/* Kinds of time, as distinct types so that mixing them does not compile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t us;
} Span; /* a length of time */

typedef struct {
    int64_t us;
} MonoTime; /* since boot, never slewed, stopped in suspend: gates and timeouts */

typedef struct {
    int64_t us;
} WallTime; /* since 1970: schedules and HTTP dates */

/* Longer than any real span, yet a few can be added to any time without overflow. */
#define SPAN_FOREVER ((Span){INT64_MAX / 8})
#define SPAN_ZERO ((Span){0})

static inline Span span_millis(int64_t count)
{
    return (Span){count * 1000};
}

static inline Span span_seconds(int64_t count)
{
    return span_millis(count * 1000);
}

static inline Span span_minutes(int64_t count)
{
    return span_seconds(count * 60);
}

static inline Span span_hours(int64_t count)
{
    return span_minutes(count * 60);
}

static inline Span span_days(int64_t count)
{
    return span_hours(count * 24);
}

static inline Span span_add(Span a, Span b)
{
    return (Span){a.us + b.us};
}

static inline Span span_subtract(Span a, Span b)
{
    return (Span){a.us - b.us};
}

static inline Span span_min(Span a, Span b)
{
    return a.us < b.us ? a : b;
}

static inline Span span_max(Span a, Span b)
{
    return a.us > b.us ? a : b;
}

/* Also true of SPAN_FOREVER less any real span. */
static inline bool span_is_forever(Span span)
{
    return span.us >= SPAN_FOREVER.us / 2;
}

static inline int64_t span_floor_seconds(Span span)
{
    return span.us / 1000000 - (span.us % 1000000 < 0);
}

static inline int64_t span_ceil_seconds(Span span)
{
    return span.us / 1000000 + (span.us % 1000000 > 0);
}

static inline MonoTime mono_add(MonoTime time, Span span)
{
    return (MonoTime){time.us + span.us};
}

static inline Span mono_since(MonoTime later, MonoTime earlier)
{
    return (Span){later.us - earlier.us};
}

static inline WallTime wall_add(WallTime time, Span span)
{
    return (WallTime){time.us + span.us};
}

static inline Span wall_since(WallTime later, WallTime earlier)
{
    return (Span){later.us - earlier.us};
}

/* An instant read from two clocks, so that a step of one cannot hide a copy's age. */
typedef struct {
    WallTime wall;
    Span uptime;   /* suspends included */
    uint64_t boot; /* uptimes compare only when this is equal */
} Moment;

/* The most time that may have passed. A gate needs the least, which is another question. */
static inline Span moment_age(Moment then, Moment now)
{
    Span by_wall = wall_since(now.wall, then.wall);

    if (then.boot == now.boot)
        return span_max(by_wall, span_subtract(now.uptime, then.uptime));
    return by_wall.us < 0 ? SPAN_FOREVER : by_wall;
}
