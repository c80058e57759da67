/* A machine's clocks, and the process on it, which does for the gates what the keeper does. */
#include "sim.h"

#define STATED_ERROR (100 * MILLISECOND)

static int index_of(const Machine *machine)
{
    return (int)(machine - machine->world->machines);
}

void machine_boot(Machine *machine, int64_t at)
{
    World *world = machine->world;

    machine->boot = (uint64_t)between(world, 1, NEVER);
    machine->booted = at - between(world, 0, HOUR);
    machine->slept = 0;
    machine->rate = 1 + (double)between(world, -450, 450) / 1e6;
    machine->start_at = at;
}

int64_t machine_wall(const Machine *machine)
{
    int64_t now = machine->world->now;

    return now + machine->wall_offset +
           (int64_t)((double)(now - machine->slew_since) * machine->slew);
}

/* A clock that is called synchronised, or that the user trusts, is as good as it says. */
void machine_set_wall(Machine *machine, int64_t offset, double slew, bool synchronised)
{
    World *world = machine->world;

    machine->synchronised = synchronised && world->can_synchronise;
    machine->wall_offset = offset;
    machine->slew = slew;
    machine->slew_since = world->now;
    if (machine->synchronised || world->trusted) {
        machine->wall_offset = world->trusted ? 0 : between(world, -STATED_ERROR, STATED_ERROR);
        machine->slew = 0;
    }
    trace(world, "machine %d: wall clock off by %.3f s, slewing %.3f, %s", index_of(machine),
          (double)machine->wall_offset / SECOND, machine->slew,
          machine->synchronised ? "synchronised" : "unsynchronised");
}

static Reading read_clocks(const Machine *machine)
{
    int64_t awake = machine->world->now - machine->booted - machine->slept;
    Reading reading = {machine->boot,
                       {(int64_t)((double)awake * machine->rate)},
                       {machine->slept},
                       {machine_wall(machine)},
                       machine->synchronised ? (Span){STATED_ERROR} : SPAN_FOREVER};

    if (machine->world->flaw == FLAW_TRUST_WALL_CLOCK) {
        reading.boot = 1;
        reading.mono.us = reading.wall.us;
    }
    return reading;
}

int64_t machine_time_of(const Machine *machine, MonoTime mono)
{
    Span left = mono_since(mono, read_clocks(machine).mono);

    if (mono_is_never(mono))
        return NEVER;
    return machine->world->now + (left.us > 0 ? (int64_t)((double)left.us / machine->rate) + 1 : 0);
}

Gates *machine_gates(Machine *machine)
{
    Reading now = read_clocks(machine);

    gates_set_time(machine->gates, &now);
    return machine->gates;
}

void ignore_notice(const char *text G_GNUC_UNUSED)
{
}

void machine_start(Machine *machine)
{
    World *world = machine->world;
    Reading now = read_clocks(machine);

    trace(world, "machine %d: weir starts", index_of(machine));
    machine->ledger = storage_open(machine);
    machine->gates = gates_new(&(GatesSetup){(uint64_t)between(world, 1, NEVER),
                                             ledger_instance(machine->ledger),
                                             world->machine_count > 1, ignore_notice},
                               world->configs[machine->config]->rulebook, world->trusted, &now);
    machine->start_at = NEVER;
    machine->arrival_at = world->now;
    machine_commit(machine);
    if (machine->gates)
        machine_settle(machine);
}

static int64_t after_latency(World *world)
{
    return world->now + spread(world, 20, world->latency);
}

void machine_work(Machine *machine)
{
    World *world = machine->world;

    for (GateEvent event; (event = gates_next_event(machine_gates(machine))).pass;)
        if (event.go)
            call_go(machine, (Call *)event.pass);
    if (machine->commit_at == NEVER && gates_take_batch(machine->gates, &machine->batch)) {
        machine->batch_made = world->now;
        machine->commit_at = after_latency(world);
    }
    machine->timer_at = machine_time_of(machine, gates_next_due(machine->gates));
}

void machine_commit(Machine *machine)
{
    World *world = machine->world;

    ledger_exchange(machine->ledger, &machine->batch, &machine->receipt, NULL);
    batch_clear(&machine->batch);
    machine->commit_at = NEVER;
    machine->settle_at = after_latency(world);
    if (machine->receipt.trouble || machine->receipt.whole)
        trace(world, "machine %d: the ledger is %s%s: %s", index_of(machine),
              machine->receipt.blocked ? "blocked" : "usable",
              machine->receipt.damaged ? " and damaged" : "",
              machine->receipt.trouble ? machine->receipt.trouble : "read whole");
    if (machine->dying) {
        machine_crash(machine);
        fault_after_crash(machine);
    }
}

/* From now on a crash does not undo the hold, and other instances soon know of it. */
static void note_recorded_hold(Machine *machine)
{
    World *world = machine->world;

    if (machine->held_until > world->held_until &&
        gates_page_recorded(machine->gates, gates_last_page(machine->gates, true)) &&
        !machine->receipt.trouble && !machine->receipt.wants_summary && !machine->receipt.whole) {
        world->held_from = world->now + (world->machine_count > 1 ? 2 * world->lead : 0);
        world->held_until = machine->held_until;
    }
}

void machine_settle(Machine *machine)
{
    World *world = machine->world;

    machine->settle_at = NEVER;
    if (machine->receipt.whole)
        punctuality_loaded(machine, machine->receipt.damaged);
    if (machine->receipt.blocked)
        punctuality_excuse(world, world->now + SECOND + 10 * world->latency);
    gates_settle(machine_gates(machine), &machine->receipt);
    note_recorded_hold(machine);
    receipt_clear(&machine->receipt);
    machine_work(machine);
}

void machine_crash(Machine *machine)
{
    World *world = machine->world;

    trace(world, "machine %d: weir stops", index_of(machine));
    for (guint i = 0; i < machine->calls->len; i++) {
        Call *call = machine->calls->pdata[i];

        if (call->phase == CALL_WAITING)
            gates_cancel(machine->gates, &call->pass);
        else
            charge_end(machine, call->charge, ENDING_UNSENT); /* its claim is what will count */
    }
    g_ptr_array_set_size(machine->calls, 0);
    g_clear_pointer(&machine->gates, gates_free);
    g_clear_pointer(&machine->ledger, ledger_free);
    batch_clear(&machine->batch);
    receipt_clear(&machine->receipt);
    machine->timer_at = machine->commit_at = machine->settle_at = NEVER;
    machine->news_at = machine->arrival_at = NEVER;
    machine->held_until = 0;
    machine->fuse = 0;
    machine->dying = false;
}
