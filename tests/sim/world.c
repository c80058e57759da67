/* One world, from its seed to its verdict: always the earliest thing that is due happens next. */
#include "sim.h"

#include <stdio.h>

enum { SENDS_MOST = 3000, CALENDAR_SENDS_MOST = 400, STEPS_MOST = 100000 };

int64_t between(World *world, int64_t least, int64_t most)
{
    uint64_t high = g_rand_int(world->random);
    uint64_t bits = high << 32 | g_rand_int(world->random);

    return least + (int64_t)(bits % (uint64_t)(most - least + 1));
}

int64_t spread(World *world, int64_t least, int64_t most)
{
    int64_t top = most >> between(world, 0, g_bit_storage(most / least) - 1);

    return between(world, MAX(least, top / 2), MAX(least, top));
}

bool one_in(World *world, int64_t count)
{
    return between(world, 1, count) == 1;
}

void trace(const World *world, const char *format, ...)
{
    va_list arguments;

    if (!world->verbose)
        return;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    printf("%" PRId64 ".%06" PRId64 " %s\n", world->now / SECOND, world->now % SECOND, text);
}

void violate(World *world, const char *format, ...)
{
    va_list arguments;

    if (world->violation)
        return;
    va_start(arguments, format);
    world->violation = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    trace(world, "%s", world->violation);
}

static void create_machine(World *world, Machine *machine)
{
    machine->world = world;
    machine->calls = g_ptr_array_new_with_free_func(g_free);
    machine->timer_at = machine->commit_at = machine->settle_at = NEVER;
    machine->news_at = machine->arrival_at = NEVER;
    machine_boot(machine, world->now);
    machine_set_wall(machine, one_in(world, 2) ? 0 : between(world, -5 * HOUR, 5 * HOUR), 0,
                     one_in(world, 2));
}

/* An origin's clock is far out only where weir cannot take its own to be right: see weir(7). */
static void create(World *world)
{
    world->now = INT64_C(1800000000) * SECOND + between(world, 0, 366 * DAY);
    world->machine_count = one_in(world, 4) ? (int)between(world, 2, MACHINES_MOST) : 1;
    world->has_faults = !one_in(world, world->machine_count > 1 ? 3 : 20);
    world->is_eager = !one_in(world, 4);
    world->refuses = one_in(world, 2);
    world->can_synchronise = !one_in(world, 4);
    world->trusted = world->can_synchronise && one_in(world, 10);
    world->origin_rate = 1 + (double)between(world, -450, 450) / 1e6;
    world->origin_skew = between(world, -20, 20) * (world->can_synchronise ? SECOND : HOUR / 4);
    world->checks = g_array_new(FALSE, FALSE, sizeof(Check));
    world->charges = g_ptr_array_new_with_free_func(g_free);
    world->open = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    world->fault_at = NEVER;
    shelf_init(&world->shelf);
    terms_invent(world);
    world->latency =
        one_in(world, 4) ? MIN(world->timeout / 20, 60 * MILLISECOND) : 3 * MILLISECOND;
    world->lead = CLAMP(6 * world->latency, GATES_LEAD_LEAST.us, GATES_LEAD_MOST.us);
    for (int i = 0; i < world->machine_count; i++)
        create_machine(world, &world->machines[i]);
}

static void destroy(World *world)
{
    for (int i = 0; i < world->machine_count; i++) {
        if (world->machines[i].gates)
            machine_crash(&world->machines[i]);
        g_ptr_array_unref(world->machines[i].calls);
    }
    terms_clear(world);
    shelf_clear(&world->shelf);
    g_hash_table_unref(world->open);
    g_ptr_array_unref(world->charges);
    g_array_unref(world->checks);
}

static int64_t next_moment(const World *world)
{
    int64_t next = world->fault_at;

    for (guint i = 0; i < world->checks->len; i++)
        next = MIN(next, g_array_index(world->checks, Check, i).at);
    for (int i = 0; i < world->machine_count; i++) {
        const Machine *machine = &world->machines[i];
        const int64_t times[] = {machine->start_at,  machine->timer_at, machine->commit_at,
                                 machine->settle_at, machine->news_at,  machine->arrival_at};

        for (size_t j = 0; j < G_N_ELEMENTS(times); j++)
            next = MIN(next, times[j]);
        for (guint j = 0; j < machine->calls->len; j++)
            next = MIN(next, ((const Call *)machine->calls->pdata[j])->next);
    }
    return next;
}

static Call *due_call(const Machine *machine)
{
    for (guint i = 0; i < machine->calls->len; i++)
        if (((Call *)machine->calls->pdata[i])->next <= machine->world->now)
            return machine->calls->pdata[i];
    return NULL;
}

/* Does one thing, if any is due. */
static void step_machine(Machine *machine)
{
    int64_t now = machine->world->now;
    Call *call = due_call(machine);

    if (machine->start_at <= now) {
        machine_start(machine);
    } else if (machine->commit_at <= now) {
        machine_commit(machine);
    } else if (machine->settle_at <= now) {
        machine_settle(machine);
    } else if (call) {
        call_advance(machine, call);
        machine_work(machine);
    } else if (machine->arrival_at <= now) {
        call_arrive(machine);
        machine_work(machine);
    } else if (machine->news_at <= now) {
        machine->news_at = NEVER;
        gates_expect_news(machine->gates);
        machine_work(machine);
    } else if (machine->timer_at <= now) {
        machine_work(machine);
    }
}

static void step(World *world)
{
    world->now = next_moment(world);
    for (guint i = world->checks->len; i-- > 0;) {
        if (g_array_index(world->checks, Check, i).at <= world->now) {
            origin_check(world, g_array_index(world->checks, Check, i).path);
            g_array_remove_index(world->checks, i);
        }
    }
    if (world->fault_at <= world->now)
        fault_strike(world);
    for (int i = 0; i < world->machine_count; i++)
        step_machine(&world->machines[i]);
}

/* No request outwaits its limits, and no instance that always wants a turn goes short. */
static void judge_leftovers(World *world)
{
    bool contended = !world->has_faults && world->is_eager && world->sends >= SENDS_MOST / 2;

    for (int i = 0; i < world->machine_count; i++) {
        const Machine *machine = &world->machines[i];

        for (guint j = 0; machine->asleep_until <= world->now && j < machine->calls->len; j++) {
            const Call *call = machine->calls->pdata[j];

            if (call->phase == CALL_WAITING)
                punctuality_judge(machine, call->path, call->queued, world->now);
        }
        if (contended && machine->sends * world->machine_count * 2 < world->sends)
            violate(world, "starved: machine %d made %" PRId64 " of %" PRId64 " sends", i,
                    machine->sends, world->sends);
    }
}

Outcome world_run(uint32_t seed, Flaw flaw, bool verbose)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    World world = {random, flaw, .verbose = verbose};

    create(&world);
    for (int i = 0; i < STEPS_MOST && !world.violation &&
                    world.sends < (world.has_calendar ? CALENDAR_SENDS_MOST : SENDS_MOST);
         i++) {
        if (next_moment(&world) == NEVER)
            violate(&world, "stuck: requests are waiting and nothing is due");
        else
            step(&world);
    }
    judge_leftovers(&world);
    destroy(&world);
    return (Outcome){world.sends, world.faults, world.judged, world.violation};
}
