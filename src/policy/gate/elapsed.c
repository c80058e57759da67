#include "policy/gate/elapsed.h"

Stamp stamp_at(const Reading *now, MonoTime at)
{
    return (Stamp){at, wall_add(now->wall, mono_since(at, now->mono)), now->error, false};
}

Stamp stamp_later(Stamp a, Stamp b)
{
    WallTime wall = a.wall.us > b.wall.us ? a.wall : b.wall;

    return (Stamp){mono_max(a.at, b.at), wall, span_max(a.error, b.error), a.gap};
}

Span elapsed_padded(Span span)
{
    return (Span){span.us + (span.us + 999) / 1000};
}

MonoTime elapsed_after(Stamp stamp, Span span)
{
    return span_is_forever(span) ? MONO_NEVER : mono_add(stamp.at, elapsed_padded(span));
}

bool elapsed_believes(Span error, bool trusted)
{
    return trusted || !span_is_forever(error);
}

bool elapsed_slept(const Reading *then, const Reading *now)
{
    return span_subtract(now->slept, then->slept).us > span_seconds(1).us;
}

Bridge elapsed_bridge(const Reading *then, MonoTime last, const Reading *now)
{
    if (then->boot == now->boot && !mono_before(now->mono, last))
        return (Bridge){SPAN_ZERO, elapsed_slept(then, now)};
    /* What the other boot measured up to its last reading still stands. */
    return (Bridge){mono_since(now->mono, last), true};
}

Bridge elapsed_sighting(const Reading *then, const Reading *now)
{
    return (Bridge){mono_since(now->mono, then->mono), false};
}

Stamp stamp_carry(Stamp stamp, Bridge bridge)
{
    stamp.at = mono_add(stamp.at, bridge.shift);
    stamp.gap = stamp.gap || bridge.gap;
    return stamp;
}

static Span stated(Span error)
{
    return span_is_forever(error) ? SPAN_ZERO : error;
}

Credit stamp_credit(Stamp *stamp, const Reading *now, bool trusted)
{
    if (!stamp->gap || !elapsed_believes(stamp->error, trusted))
        return CREDIT_NONE;
    if (!elapsed_believes(now->error, trusted))
        return CREDIT_AWAITED;

    Span errors = span_add(stated(stamp->error), stated(now->error));
    Span passed = span_subtract(wall_since(now->wall, stamp->wall), errors);

    stamp->at = mono_min(stamp->at, (MonoTime){now->mono.us - passed.us});
    stamp->gap = false;
    return CREDIT_GIVEN;
}
