/* The first judge: an origin that counts requests by its own clock, when it gets round to them. */
#include "sim.h"

#define EPOCH (INT64_C(1800000000) * SECOND)

/* A calendar goes by its wall clock, which is skewed, and a span by a clock that runs off true. */
static int64_t reading_for(const World *world, const Term *term)
{
    if (term->kind == TERM_ROLLING)
        return (int64_t)((double)(world->now - EPOCH) * world->origin_rate);
    return term_period(world, term, world->now + world->origin_skew);
}

static void check_term(World *world, Term *term, int path)
{
    int64_t reading = reading_for(world, term);

    if (term->checks->len == (guint)term->count) {
        int64_t since = reading - g_array_index(term->checks, int64_t, 0);

        if (since < (term->kind == TERM_ROLLING ? term->span : 1))
            violate(world, "early: path %d broke a limit of %d in %.3f s%s", path, term->count,
                    (double)term->span / SECOND, term->kind == TERM_ROLLING ? "" : " (calendar)");
        g_array_remove_index(term->checks, 0);
    }
    g_array_append_val(term->checks, reading);
}

void origin_check(World *world, int path)
{
    trace(world, "the origin counts path %d", path);
    for (int i = 0; i < world->term_count; i++)
        if (world->terms[i].kind != TERM_CONCURRENCY && world->terms[i].paths >> path & 1)
            check_term(world, &world->terms[i], path);
}

static int count_in_flight(const World *world)
{
    int count = 0;

    for (int i = 0; i < world->machine_count; i++)
        for (guint j = 0; j < world->machines[i].calls->len; j++)
            count += ((const Call *)world->machines[i].calls->pdata[j])->phase != CALL_WAITING;
    return count;
}

/* A hold can bind only the requests that had not yet been let go when weir learned of it. */
void origin_judge_go(World *world, const Machine *machine, int path)
{
    if (count_in_flight(world) >= world->terms[0].count && !world->tampered &&
        world->flaw == FLAW_NONE)
        violate(world, "early: path %d went with %d in flight", path, count_in_flight(world));
    if (world->now < machine->held_until ||
        (world->now >= world->held_from && world->now < world->held_until))
        violate(world, "early: path %d went while the gate was held", path);
}
