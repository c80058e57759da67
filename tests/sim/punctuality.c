/*
 * The second judge: by when must a request have gone?
 *
 * A slot is due back a span after its exchange really ended. To that are added only the allowances
 * that the manual states: for the rate of clocks, for a lost answer, and for time that was "dark",
 * being spent asleep or switched off with no synchronised clock to vouch for it.
 */
#include "sim.h"

#include <stdlib.h>

#define CLOCK_ERRORS (400 * MILLISECOND)

static int64_t with_rates(int64_t span)
{
    return span + span / 600;
}

static bool is_believed(const Machine *machine)
{
    return machine->synchronised || machine->world->trusted;
}

static bool tells_origin_time(const Machine *machine)
{
    const World *world = machine->world;

    return machine->slew == 0 &&
           llabs(machine_wall(machine) - world->now - world->origin_skew) < 30 * SECOND;
}

Charge *charge_begin(World *world, unsigned paths)
{
    Charge *charge = g_new(Charge, 1);

    *charge = (Charge){.sent = true, .over = NEVER, .end = NEVER, .dark_at_end = world->dark};
    g_ptr_array_add(world->charges, charge);
    for (int i = 0; i < world->term_count; i++)
        if (world->terms[i].paths & paths)
            g_ptr_array_add(world->terms[i].charges, charge);
    return charge;
}

void charge_end(const Machine *machine, Charge *charge, Ending ending)
{
    const World *world = machine->world;

    charge->over = world->now;
    charge->end = world->now + (ending == ENDING_LOST ? with_rates(world->timeout) : 0);
    charge->sent = ending != ENDING_UNSENT;
    charge->provable = is_believed(machine);
    charge->dated = tells_origin_time(machine) && (ending == ENDING_ANSWERED || charge->provable);
    charge->dark_at_end = world->dark;
}

static int64_t dark_since(const Machine *machine, const Charge *charge)
{
    int64_t dark = machine->world->dark - charge->dark_at_end;

    if (dark > 0 && charge->provable && is_believed(machine))
        return CLOCK_ERRORS;
    return dark;
}

void punctuality_hold(const Machine *machine, int64_t span)
{
    World *world = machine->world;
    int64_t before = world->hold.end + world->dark - world->hold.dark_at_end;

    world->hold.end = MAX(before, world->now + with_rates(span));
    world->hold.dark_at_end = world->dark;
}

void punctuality_excuse(World *world, int64_t until)
{
    world->excused_until = MAX(world->excused_until, until);
}

/* A claim that the ledger knows of, whether or not its request was ever let go. */
static void note_open(World *world, const Record *record)
{
    Charge *claim = g_new(Charge, 1);

    *claim = (Charge){record->id, .deadline = world->now + world->lead + with_rates(world->timeout),
                      .dark_at_start = world->dark};
    if (!g_hash_table_contains(world->open, &claim->id))
        g_hash_table_insert(world->open, &claim->id, claim);
    else
        g_free(claim);
}

void punctuality_written(World *world, GBytes *page, bool is_summary)
{
    PageReader reader = page_open(page);

    if (world->machine_count > 1)
        return;
    if (is_summary)
        g_hash_table_remove_all(world->open);
    while (page_next(&reader)) {
        if (reader.record.kind == RECORD_SEND)
            note_open(world, &reader.record);
        else if (reader.record.kind == RECORD_END || reader.record.kind == RECORD_WITHDRAW)
            g_hash_table_remove(world->open, &reader.record.id);
    }
    world->last_page_at = world->machines[0].batch_made;
    world->last_page_boot = reader.head.written.boot;
}

/* Each claim that the ledger left open is lost, at its deadline if not before. */
static void lose_open_claims(World *world)
{
    GHashTableIter claims;
    const Charge *claim;

    g_hash_table_iter_init(&claims, world->open);
    while (g_hash_table_iter_next(&claims, NULL, (gpointer *)&claim)) {
        Charge *charge = charge_begin(world, ALL_PATHS);

        charge->over = world->now;
        charge->end = claim->deadline + with_rates(world->timeout);
        charge->dark_at_end = claim->dark_at_start;
    }
}

void punctuality_loaded(const Machine *machine, bool damaged)
{
    World *world = machine->world;

    if (damaged && !world->tampered)
        violate(world, "late: a sound ledger was taken to be damaged");
    if (!damaged && world->machine_count == 1 && world->now >= world->outage_until)
        world->tampered = false;
    if (world->last_page_boot != machine->boot && world->last_page_at > 0)
        world->dark += world->now - world->last_page_at;
    lose_open_claims(world);
    if (damaged) {
        Charge *charge = charge_begin(world, ALL_PATHS);

        charge_end(machine, charge, ENDING_LOST);
        charge->is_damage = true;
        charge->dated = false;
        /* What an older ledger says of holds may be counted from this moment. */
        world->hold.dark_at_end = 0;
        world->hold.end = MAX(world->hold.end, world->now + with_rates(world->longest_hold));
    }
    punctuality_excuse(world, world->now);
}

/* The first moment that lies in a later period. */
static int64_t next_reset(const World *world, const Term *term, int64_t wall)
{
    int64_t period = term_period(world, term, wall), low = wall, high = wall + term->span + SECOND;

    while (high - low > SECOND) {
        int64_t middle = low + (high - low) / 2;

        *(term_period(world, term, middle) == period ? &low : &high) = middle;
    }
    return high;
}

static int64_t slot_due(const Machine *machine, const Term *term, Charge *charge, int64_t dark)
{
    const World *world = machine->world;
    int64_t span = term->span;

    if (term->kind == TERM_CONCURRENCY || !charge->sent || charge->end == NEVER)
        return charge->over;
    if (term->kind != TERM_ROLLING && charge->dated && tells_origin_time(machine)) {
        /* A minute before the reset and a minute after it, and half of one between the clocks. */
        int64_t wall = charge->end + world->origin_skew;

        if (charge->to_reset == 0)
            charge->to_reset = next_reset(world, term, wall + 92 * SECOND) - wall;
        span = MIN(span, charge->to_reset + 124 * SECOND);
    }
    return charge->end + with_rates(span + dark);
}

static int compare_later_first(gconstpointer a, gconstpointer b)
{
    return (*(const int64_t *)a < *(const int64_t *)b) -
           (*(const int64_t *)a > *(const int64_t *)b);
}

/* Until a later page is durable, a reboot could make a slot that is back seem taken again. */
static bool is_history(const World *world, const Term *term, const Charge *charge)
{
    int64_t dark = world->dark - charge->dark_at_end;
    int64_t proven = world->machine_count > 1 ? world->now - MINUTE : world->last_page_at;

    return charge->end != NEVER && charge->end + with_rates(term->span + dark) + SECOND < proven;
}

static int64_t term_due(const Machine *machine, Term *term)
{
    g_autoptr(GArray) returns =
        g_array_sized_new(FALSE, FALSE, sizeof(int64_t), term->charges->len);
    int64_t all_taken = 0;

    for (guint i = term->charges->len; i-- > 0;) {
        Charge *charge = term->charges->pdata[i];
        int64_t due = slot_due(machine, term, charge, dark_since(machine, charge));

        if (is_history(machine->world, term, charge))
            g_ptr_array_remove_index_fast(term->charges, i);
        else if (charge->is_damage)
            all_taken = MAX(all_taken, due);
        else
            g_array_append_val(returns, due);
    }
    if (returns->len < (guint)term->count)
        return all_taken;
    g_array_sort(returns, compare_later_first);
    return MAX(all_taken, g_array_index(returns, int64_t, term->count - 1));
}

/* A claim may hold a slot for its lead, and then wait for one commit to end and another to be made.
 */
static int64_t tolerance(const World *world)
{
    int64_t alone = world->lead + 6 * world->latency;

    int64_t drift = 0;

    if (world->machine_count == 1)
        return alone;
    /* An instance may also be waiting for another, whose clock is slower, to take its turn. */
    for (int i = 0; i < world->term_count; i++)
        drift = MAX(drift, world->terms[i].span / 1000);
    return world->machine_count * (2 * alone + LINE_GRACE.us) + MIN(drift, LINE_GRACE_MOST.us);
}

void punctuality_judge(const Machine *machine, int path, int64_t queued, int64_t turn)
{
    World *world = machine->world;
    int64_t held = world->hold.end + with_rates(world->dark - world->hold.dark_at_end);
    int64_t due = MAX(MAX(queued, world->excused_until), held);

    /* How much instances that restart can prove about each other's stamps is not modelled. */
    if ((world->machine_count > 1 && world->has_faults) ||
        (world->flaw != FLAW_NONE && world->flaw != FLAW_DAWDLE) ||
        world->now < world->excused_until)
        return;
    for (int i = 0; i < world->term_count; i++)
        if (world->terms[i].paths >> path & 1) {
            int64_t term = term_due(machine, &world->terms[i]);

            due = MAX(due, term);
        }
    world->judged += due < NEVER;
    if (turn > due + tolerance(world))
        violate(world, "late: path %d was kept %.3f s too long", path,
                (double)(turn - due) / SECOND);
}
