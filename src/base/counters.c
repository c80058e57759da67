#include "base/counters.h"

#include <stdatomic.h>

enum { LANES = 16 };

/* Threads take lanes in turn, so that they seldom share a cache line. */
static struct {
    _Alignas(64) atomic_uint_least64_t values[COUNTER_COUNT];
} lanes[LANES];

static const struct {
    const char *name, *help;
} descriptions[] = {
#define X(id, name, help) {name, help},
    COUNTERS(X)
#undef X
};

void counter_add(Counter counter)
{
    static atomic_uint threads;
    static _Thread_local atomic_uint_least64_t *values;

    if (!values)
        values = lanes[atomic_fetch_add(&threads, 1) % LANES].values;
    atomic_fetch_add_explicit(&values[counter], 1, memory_order_relaxed);
}

uint64_t counter_total(Counter counter)
{
    uint64_t total = 0;

    for (int lane = 0; lane < LANES; lane++)
        total += atomic_load_explicit(&lanes[lane].values[counter], memory_order_relaxed);
    return total;
}

const char *counter_name(Counter counter)
{
    return descriptions[counter].name;
}

const char *counter_help(Counter counter)
{
    return descriptions[counter].help;
}
