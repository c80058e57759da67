/* All that the system's clocks say at one instant, for proving that time has passed. */
#pragma once

#include "base/time.h"

typedef struct {
    uint64_t boot; /* monotonic times compare only when this is equal */
    MonoTime mono;
    Span slept; /* in suspend, since boot */
    WallTime wall;
    Span error; /* the most that `wall` is off by; SPAN_FOREVER unless it is synchronised */
} Reading;

/* Later than any real time. */
#define MONO_NEVER ((MonoTime){SPAN_FOREVER.us})

static inline bool mono_before(MonoTime a, MonoTime b)
{
    return a.us < b.us;
}

static inline MonoTime mono_min(MonoTime a, MonoTime b)
{
    return a.us < b.us ? a : b;
}

static inline MonoTime mono_max(MonoTime a, MonoTime b)
{
    return a.us > b.us ? a : b;
}

static inline bool mono_is_never(MonoTime time)
{
    return span_is_forever((Span){time.us});
}

/* Changes only when the wall clock is stepped or slewed, or the machine sleeps. */
static inline Span reading_offset(const Reading *reading)
{
    return (Span){reading->wall.us - reading->mono.us};
}
