/* What can go wrong. */
#include "sim.h"

static int64_t some_while(World *world)
{
    return spread(world, MILLISECOND, one_in(world, 10) ? 3 * DAY : 100 * world->pace);
}

static int64_t some_offset(World *world)
{
    return (one_in(world, 2) ? 1 : -1) * spread(world, MILLISECOND, 3 * DAY);
}

/* A waiting weir looks at the clocks this often. */
static void excuse_glance(World *world, int64_t from)
{
    punctuality_excuse(world, from + 31 * SECOND);
}

static void flip_bit(World *world, void *bytes, size_t size)
{
    ((uint8_t *)bytes)[between(world, 0, (int64_t)size - 1)] ^= 1U << between(world, 0, 7);
}

static void flip_in_row(World *world, GArray *rows, guint index)
{
    Row *row = &g_array_index(rows, Row, index);
    gsize size;

    if (one_in(world, 4)) {
        flip_bit(world, &row->sum, sizeof row->sum);
    } else {
        void *body = g_bytes_unref_to_data(row->body, &size);

        flip_bit(world, body, size);
        row->body = g_bytes_new_take(body, size);
    }
}

/* Holds are among what damage may lose. */
static void note_tampering(World *world)
{
    world->tampered = true;
    world->held_until = 0;
    for (int i = 0; i < world->machine_count; i++)
        world->machines[i].held_until = 0;
}

static void damage_ledger(Machine *machine)
{
    World *world = machine->world;
    Shelf *shelf = &world->shelf;
    int64_t kind = between(world, 0, 8), pages = shelf->pages->len;
    guint recent = (guint)(pages - spread(world, 1, MAX(pages, 1)));

    /* To lose a page that the witness was never told of is only to have crashed a step sooner. */
    while (pages > 0 && recent > 0 &&
           g_array_index(shelf->pages, Row, recent).number > machine->last_witnessed)
        recent--;
    /* Losing the ledger and the witness both is a first run. */
    if (pages == 0 || !machine->has_witness || (kind == 8 && world->tampered))
        return;
    trace(world, "damage of kind %" PRId64, kind);
    note_tampering(world);
    world->faults++;
    if (kind <= 1) {
        shelf_roll_back(shelf, g_array_index(shelf->pages, Row, recent).number - 1);
    } else if (kind == 2) {
        shelf_roll_back(shelf, 0);
        shelf->exists = false;
    } else if (kind == 3) {
        flip_in_row(world, shelf->pages, recent);
    } else if (kind == 4) {
        g_array_remove_index(shelf->pages, recent);
    } else if (kind == 5 && shelf->summaries->len > 0) {
        flip_in_row(world, shelf->summaries, shelf->summaries->len - 1);
    } else if (kind <= 6) {
        flip_bit(world, shelf->secret, sizeof shelf->secret);
    } else if (kind == 7) {
        flip_bit(world, machine->witness, WITNESS_SIZE);
    } else {
        machine->has_witness = false;
    }
}

/* Decides how the machine comes back: after a restart or a loss of power, and in what state. */
void fault_after_crash(Machine *machine)
{
    World *world = machine->world;

    machine->start_at = world->now + some_while(world);
    if (one_in(world, 3)) {
        trace(world, "the machine reboots");
        machine_boot(machine, machine->start_at);
        machine_set_wall(machine, some_offset(world), 0, one_in(world, 2));
    }
    if (world->machine_count == 1 && one_in(world, 4))
        damage_ledger(machine);
    if (one_in(world, 5)) {
        machine->fuse = (int)between(world, 1, 16);
        world->faults++;
    }
}

static void crash(Machine *machine)
{
    machine_crash(machine);
    fault_after_crash(machine);
}

static void crash_in_storage(Machine *machine)
{
    machine->fuse = (int)between(machine->world, 1, 12);
}

static void stop_cleanly(Machine *machine)
{
    gates_leave(machine_gates(machine));
    if (machine->commit_at == NEVER && gates_take_batch(machine->gates, &machine->batch)) {
        machine->batch_made = machine->world->now;
        machine_commit(machine);
    }
    if (machine->gates)
        crash(machine);
}

static void postpone(int64_t *time, int64_t delay)
{
    if (*time != NEVER)
        *time += delay;
}

/* Other instances cannot allow for one that sleeps between a claim and its end: see weir(7). */
static void suspend(Machine *machine)
{
    World *world = machine->world;
    int64_t length = 2 * SECOND + some_while(world);

    if (world->machine_count > 1 && machine->calls->len > 0) {
        crash(machine);
        return;
    }
    trace(world, "the machine sleeps for %.3f s", (double)length / SECOND);
    machine->slept += length;
    machine->asleep_until = world->now + length;
    world->dark += length;
    for (guint i = 0; i < machine->calls->len; i++)
        postpone(&((Call *)machine->calls->pdata[i])->next, length);
    postpone(&machine->timer_at, length);
    postpone(&machine->commit_at, length);
    postpone(&machine->settle_at, length);
    postpone(&machine->news_at, length);
    postpone(&machine->arrival_at, length);
    postpone(&machine->batch_made, length);
    excuse_glance(world, machine->asleep_until);
    if (one_in(world, 2))
        machine_set_wall(machine, some_offset(world), 0, false);
}

static void disturb_wall(Machine *machine, int64_t offset, double slew, bool synchronised)
{
    World *world = machine->world;

    machine_set_wall(machine, offset, slew, synchronised);
    if (world->has_calendar)
        excuse_glance(world, world->now);
    else if (synchronised)
        punctuality_excuse(world, world->now + SECOND + SECOND / 100);
}

static void step_clock(Machine *machine)
{
    disturb_wall(machine, some_offset(machine->world), 0, false);
}

static void slew_clock(Machine *machine)
{
    World *world = machine->world;

    disturb_wall(machine, machine_wall(machine) - world->now, one_in(world, 2) ? 0.083 : -0.083,
                 false);
}

static void synchronise_clock(Machine *machine)
{
    disturb_wall(machine, 0, 0, true);
}

static void reload(Machine *machine)
{
    World *world = machine->world;

    machine->config = (int)between(world, 0, CONFIGS - 1);
    trace(world, "reload to config %d", machine->config);
    gates_reload(machine_gates(machine), world->configs[machine->config]->rulebook, world->trusted);
    machine->timer_at = world->now;
    punctuality_excuse(world, world->now);
}

/* Short, since weir tries again each second. */
static int64_t end_of_outage(World *world)
{
    int64_t end = world->now + spread(world, MILLISECOND, 20 * SECOND);

    trace(world, "storage fails");
    if (world->machine_count == 1)
        world->tampered = true; /* a crash meanwhile leaves the witness ahead */
    world->outage_until = MAX(world->outage_until, end);
    return end;
}

static void fill_disk(Machine *machine)
{
    machine->world->shelf.full_until = end_of_outage(machine->world);
}

static void lose_book(Machine *machine)
{
    World *world = machine->world;

    *(one_in(world, 2) ? &world->shelf.unreadable_until : &machine->cut_off_until) =
        end_of_outage(world);
}

static void break_witness(Machine *machine)
{
    machine->witness_broken_until = end_of_outage(machine->world);
}

/* Only a loss that every instance's witness can show is sure to be noticed in time: see weir(7). */
static void fail_over(Machine *machine)
{
    World *world = machine->world;
    int64_t number = world->shelf.head;

    for (int i = 0; i < world->machine_count; i++)
        number = MIN(number, world->machines[i].last_witnessed - 1);
    if (world->machine_count == 1 || number < MAX(1, world->shelf.head - 100)) {
        crash(machine);
        return;
    }
    trace(world, "the database goes back from %" PRId64 " to %" PRId64, world->shelf.head, number);
    shelf_roll_back(&world->shelf, number);
    for (int i = 0; i < world->machine_count; i++)
        world->machines[i].last_witnessed = world->machines[i].last_appended = 0;
    note_tampering(world);
}

void fault_strike(World *world)
{
    static void (*const faults[])(Machine *) = {
        crash,   crash,      crash_in_storage, crash_in_storage,  stop_cleanly,
        suspend, step_clock, slew_clock,       synchronise_clock, synchronise_clock,
        reload,  fill_disk,  lose_book,        break_witness,     fail_over,
    };
    Machine *machine = &world->machines[between(world, 0, world->machine_count - 1)];

    world->fault_at = NEVER;
    if (machine->gates && machine->asleep_until <= world->now) {
        world->faults++;
        faults[between(world, 0, G_N_ELEMENTS(faults) - 1)](machine);
    }
}
