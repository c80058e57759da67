#include "policy/gate/meter.h"

typedef struct {
    MonoTime at;
    int64_t total; /* of the slots that are back by then */
} Return;

static Return *returns(const Meter *meter)
{
    return (Return *)meter->cooling->data;
}

Meter *meter_new(const Limit *limit, const Reading *now)
{
    Meter *meter = g_new0(Meter, 1);

    meter->limit = *limit;
    meter->cooling = g_array_new(FALSE, FALSE, sizeof(Return));
    meter->damaged_until = now->mono;
    return meter;
}

void meter_free(Meter *meter)
{
    g_array_unref(meter->cooling);
    g_free(meter);
}

/* The running total of the returns before this one. */
static int64_t total_before(const Meter *meter, guint index)
{
    return index > meter->first ? returns(meter)[index - 1].total : meter->returned;
}

/* Forgets the slots that are back, and counts the others. */
static int64_t count_cooling(Meter *meter, MonoTime now)
{
    while (meter->first < meter->cooling->len && !mono_before(now, returns(meter)[meter->first].at))
        meter->returned = returns(meter)[meter->first++].total;
    if (meter->first > meter->cooling->len / 2) {
        g_array_remove_range(meter->cooling, 0, meter->first);
        meter->first = 0;
    }
    return total_before(meter, meter->cooling->len) - meter->returned;
}

MonoTime meter_spend(Meter *meter, int64_t count, Stamp end, WallTime date, const Reading *now)
{
    /* A lost send ends in the future, but is no longer in flight. */
    if (meter->limit.kind == LIMIT_CONCURRENCY)
        return now->mono;

    MonoTime back = limit_return(&meter->limit, &meter->reset, end, date, now);
    guint index = meter->cooling->len;

    if (!mono_before(now->mono, back))
        return back;
    while (index > meter->first && !mono_before(returns(meter)[index - 1].at, back))
        index--;
    if (index == meter->cooling->len || returns(meter)[index].at.us != back.us) {
        Return added = {back, total_before(meter, index)};

        g_array_insert_val(meter->cooling, index, added);
    }
    for (; index < meter->cooling->len; index++)
        returns(meter)[index].total += count;
    return back;
}

int64_t meter_used(Meter *meter, MonoTime now)
{
    return meter->busy + count_cooling(meter, now);
}

/* When `count` more slots are back. */
static MonoTime return_of(const Meter *meter, int64_t count, MonoTime now)
{
    guint low = meter->first, high = meter->cooling->len;

    if (count <= 0)
        return now;
    while (low < high) {
        guint middle = low + (high - low) / 2;

        if (returns(meter)[middle].total - meter->returned < count)
            low = middle + 1;
        else
            high = middle;
    }
    return low < meter->cooling->len ? returns(meter)[low].at : MONO_NEVER;
}

MonoTime meter_free_at(Meter *meter, MonoTime now)
{
    return return_of(meter, meter_used(meter, now) + 1 - meter->limit.count, now);
}

MonoTime meter_next_return(Meter *meter, MonoTime now)
{
    return return_of(meter, count_cooling(meter, now) > 0, now);
}

static MonoTime return_if_ended(Meter *meter, MonoTime end, const Reading *now)
{
    return limit_return(&meter->limit, &meter->reset, stamp_at(now, end), DATE_ABSENT, now);
}

MonoTime meter_forecast(Meter *meter, int64_t ahead, MonoTime from, const Reading *now)
{
    int64_t count = meter->limit.count, rounds = ahead / count;
    int64_t needed = meter_used(meter, now->mono) + ahead % count + 1 - count;
    MonoTime turn = return_of(meter, needed, now->mono);
    Span cycle = limit_cycle(&meter->limit);

    if (mono_is_never(turn))
        turn = return_if_ended(meter, now->mono, now);
    turn = mono_max(turn, from);
    if (rounds == 0 || cycle.us == 0)
        return turn;
    rounds = MIN(rounds - 1, SPAN_FOREVER.us / 4 / cycle.us);
    return mono_add(return_if_ended(meter, turn, now), (Span){rounds * cycle.us});
}
