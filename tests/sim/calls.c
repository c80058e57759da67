/* Clients, and what the network and the origin make of their requests. */
#include "sim.h"

#include "http/date.h"

enum { WAITING_MOST = 6 };

#define PAUSE_MOST (8 * SECOND)

static int pick_path(World *world)
{
    for (;;) {
        int path = (int)between(world, 0, PATHS - 1);

        if (world->paths >> path & 1)
            return path;
    }
}

static int count_waiting(const Machine *machine)
{
    int count = 0;

    for (guint i = 0; i < machine->calls->len; i++)
        count += ((const Call *)machine->calls->pdata[i])->phase == CALL_WAITING;
    return count;
}

static bool none_waits(const World *world)
{
    for (int i = 0; i < world->machine_count; i++)
        if (count_waiting(&world->machines[i]) > 0)
            return false;
    return true;
}

static void enqueue(Machine *machine, int path)
{
    World *world = machine->world;
    Call *call = g_new0(Call, 1);

    call->path = path;
    call->queued = world->now;
    call->next = one_in(world, 20) ? world->now + spread(world, 1, 10 * world->pace) : NEVER;
    g_ptr_array_add(machine->calls, call);
    gates_enqueue(machine->gates, &call->pass, world->requests[path], one_in(world, 8));
}

/* A client that is told of a long wait mostly comes back when it is over, or some way into it. */
void call_arrive(Machine *machine)
{
    World *world = machine->world;
    int path = pick_path(world), waiting = count_waiting(machine);
    Turn turn = gates_forecast(machine_gates(machine), world->requests[path]);
    int64_t turn_at = world->now + (int64_t)((double)turn.wait.us / machine->rate);

    machine->arrival_at = world->now + between(world, 1, (world->is_eager ? 1 : 5) * world->pace);
    if (none_waits(world) && turn.kind != TURN_UNRECORDED)
        punctuality_judge(machine, path, world->now, turn_at);
    if (waiting >= WAITING_MOST)
        machine->arrival_at = NEVER;
    else if (turn.wait.us < 10 * MINUTE || (turn.wait.us < DAY && one_in(world, 30)))
        enqueue(machine, path);
    else
        machine->arrival_at = one_in(world, 2) ? turn_at : between(world, world->now, turn_at);
}

static void stop_waiting(Machine *machine, const Call *call)
{
    punctuality_judge(machine, call->path, call->queued, machine->world->now);
    machine->arrival_at = MIN(machine->arrival_at, machine->world->now + machine->world->pace);
}

/* Mostly quick beside the pace, and now and then as slow as the timeout allows. */
static int64_t some_delay(World *world, int64_t most)
{
    most = MAX(most, 1);
    return one_in(world, 10) ? between(world, 1, most) : spread(world, 1, MIN(most, world->pace));
}

static int64_t time_left(const Machine *machine, const Call *call)
{
    return machine_time_of(machine, call->pass.deadline) - 2 - machine->world->now;
}

void call_go(Machine *machine, Call *call)
{
    World *world = machine->world;

    trace(world, "machine %d: path %d goes", (int)(machine - world->machines), call->path);
    stop_waiting(machine, call);
    origin_judge_go(world, machine, call->path);
    call->charge = charge_begin(world, 1U << call->path);
    call->phase = CALL_CONNECTING;
    call->next = world->now + some_delay(world, time_left(machine, call));
    call->ending = one_in(world, 40) ? ENDING_LOST : ENDING_ANSWERED;
    if (one_in(world, 100))
        call->ending = ENDING_UNSENT;
    if (world->flaw == FLAW_COUNT_FROM_SEND)
        gates_end(machine->gates, &call->pass, ENDING_ANSWERED);
}

/* With no answer, the origin may count a request as much as a timeout after its bytes left. */
static void send_bytes(Machine *machine, Call *call)
{
    World *world = machine->world;
    Check check = {.path = call->path};

    call->phase = CALL_SENT;
    call->next = world->now + some_delay(world, time_left(machine, call));
    check.at = between(world, world->now,
                       call->ending == ENDING_LOST ? world->now + world->timeout : call->next);
    g_array_append_val(world->checks, check);
    world->sends++;
    machine->sends++;
    if (world->has_faults && world->fault_at == NEVER && one_in(world, 40))
        world->fault_at = world->now + spread(world, 1, 3 * world->pace + world->timeout);
}

static void expect_hold(Machine *machine, int64_t least, int64_t most)
{
    World *world = machine->world;

    trace(world, "the origin asks for %.3f s of quiet", (double)least / SECOND);
    machine->held_until =
        MAX(machine->held_until, world->now + (int64_t)((double)least / world->origin_rate));
    world->longest_hold = MAX(world->longest_hold, most);
    punctuality_hold(machine, most);
}

/* Each way in which an origin can ask for quiet. Returns the status. */
static int ask_for_quiet(Machine *machine, Fields *fields)
{
    World *world = machine->world;
    int64_t seconds = 1 + between(world, 0, 10 * world->pace) / SECOND;
    int64_t until = (world->now + world->origin_skew) / SECOND + seconds + 1;

    switch (between(world, 0, 3)) {
    case 0:
        fields_add_printf(fields, "Retry-After", "%" PRId64, seconds);
        expect_hold(machine, seconds * SECOND, seconds * SECOND);
        return 429;
    case 1:
        fields_add(fields, "Retry-After", date_format((WallTime){until * SECOND}).text);
        expect_hold(machine, seconds * SECOND, (seconds + 1) * SECOND);
        return 503;
    case 2:
        fields_add(fields, "X-RateLimit-Remaining", "0");
        fields_add_printf(fields, "X-RateLimit-Reset", "%" PRId64, until);
        expect_hold(machine, seconds * SECOND, (seconds + 1) * SECOND);
        return 200;
    default:
        expect_hold(machine, world->backoff, MAX(world->backoff, HOUR));
        return 429;
    }
}

static void receive_head(Machine *machine, Call *call)
{
    World *world = machine->world;
    g_auto(Fields) fields = {0};

    fields_add(&fields, "Date", date_format((WallTime){world->now + world->origin_skew}).text);
    if (world->flaw != FLAW_COUNT_FROM_SEND) {
        int status = world->refuses && one_in(world, 100) ? ask_for_quiet(machine, &fields) : 200;

        gates_observe(machine_gates(machine), &call->pass, status, &fields, REBUKE_NONE);
    }
    call->phase = CALL_RECEIVING;
    call->next = world->now + some_delay(world, world->timeout * 99 / 100);
}

static void finish(Machine *machine, Call *call)
{
    World *world = machine->world;

    trace(world, "machine %d: path %d ends %d", (int)(machine - world->machines), call->path,
          call->ending);
    if (world->flaw == FLAW_DAWDLE && call->ending == ENDING_ANSWERED)
        gates_end(machine_gates(machine), &call->pass, ENDING_LOST);
    else if (world->flaw != FLAW_COUNT_FROM_SEND)
        gates_end(machine_gates(machine), &call->pass, call->ending);
    charge_end(machine, call->charge, call->ending);
    if (call->ending == ENDING_UNSENT)
        punctuality_hold(machine, PAUSE_MOST);
    g_ptr_array_remove(machine->calls, call);
}

static void give_up(Machine *machine, Call *call)
{
    stop_waiting(machine, call);
    if (call->pass.state != PASS_QUEUED)
        punctuality_excuse(machine->world, machine->world->now);
    gates_cancel(machine_gates(machine), &call->pass);
    g_ptr_array_remove(machine->calls, call);
}

void call_advance(Machine *machine, Call *call)
{
    if (call->phase == CALL_WAITING)
        give_up(machine, call);
    else if (call->phase == CALL_CONNECTING && call->ending != ENDING_UNSENT)
        send_bytes(machine, call);
    else if (call->phase == CALL_SENT && call->ending == ENDING_ANSWERED)
        receive_head(machine, call);
    else
        finish(machine, call);
}
