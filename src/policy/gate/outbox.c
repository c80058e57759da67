/* Records on their way to the ledger, and their effect on the gates. */
#include "policy/gate/gates_private.h"

/* A summary is written once the records since the last would take as long to read as it does. */
enum { SUMMARY_AFTER_LEAST = 4096, SUMMARY_RECORDS_PER_ROW = 8 };

#define MARK_EVERY span_minutes(1)
#define RETRY_EVERY span_seconds(1)
#define ASK_EVERY span_seconds(5)

static void apply_end(Gates *gates, Gate *gate, const Record *record, bool was_in_flight)
{
    Tally tally = {record->stamp, record->date, record->digest, record->count};

    if (was_in_flight)
        usage_count_busy(gate->usage, record->match, record->digest, -1, gates->now.mono);
    if (record->count > 0)
        usage_spend(gate->usage, record->match, &tally, &gates->now);
    else if (gate->usage->urls)
        queue_recall(&gate->queue);
    if (record->kind == RECORD_END && record->code == ENDING_LOST)
        gate_announce_delay(gates, gate);
}

static void apply_to_gate(Gates *gates, Gate *gate, const Record *record, bool moved)
{
    if (record->kind == RECORD_SEND) {
        usage_count_busy(gate->usage, record->match, record->digest, moved, gates->now.mono);
    } else if (record->kind == RECORD_HOLD) {
        g_autoptr(GPtrArray) sites = gate_sites(gates, gate);

        usage_read_holds(gate->usage, sites);
        if (record->span.us > 0)
            gate_announce_delay(gates, gate);
    } else {
        apply_end(gates, gate, record, moved);
    }
}

Gate *gates_apply(Gates *gates, const Record *record)
{
    if (record->kind == RECORD_JOIN || record->kind == RECORD_TERM) {
        gates->stale = fleet_apply(gates->fleet, record) || gates->stale;
        return NULL;
    }
    if (record->kind == RECORD_WANT)
        return NULL;

    bool moved = history_apply(gates->history, record, gates->now.mono);
    if (record->kind == RECORD_RELEASE || record->kind == RECORD_DAMAGE) {
        gates->stale = true;
        return NULL;
    }

    Gate *gate = gates_find(gates, record->host, record->port);
    if (gate && gate->usage)
        apply_to_gate(gates, gate, record, moved);
    if (gate)
        gate_wake(gates, gate);
    return gate;
}

void gates_write(Gates *gates, const Record *record)
{
    Outbox *outbox = &gates->outbox;

    page_add(&outbox->page, record);
    outbox->page_due = true;
    outbox->since_summary++;
    if (record->kind == RECORD_HOLD || record->kind == RECORD_RELEASE)
        outbox->binding = outbox->serial + 1;
    gates_apply(gates, record);
}

void gates_record(Gates *gates, const Record *record, bool in_ledger)
{
    if (in_ledger)
        gates_write(gates, record);
    else
        gates_apply(gates, record);
}

static void write_call(void *gates, const Record *record)
{
    gates_write(gates, record);
}

void gates_announce(Gates *gates)
{
    gates->outbox.last_announced = gates->now.mono;
    if (gates->setup.shared && gates->outbox.loaded)
        fleet_announce(gates->fleet, gates->rulebook, stamp_at(&gates->now, gates->now.mono),
                       write_call, gates);
}

/* A page's head proves to the next boot how long this one lasted. */
void gates_mark_time(Gates *gates)
{
    if (mono_since(gates->now.mono, gates->outbox.last_page).us >= MARK_EVERY.us)
        gates->outbox.page_due = true;
}

void gates_leave(Gates *gates)
{
    if (!gates->outbox.loaded)
        return;
    if (gates->setup.shared)
        fleet_announce(gates->fleet, NULL, stamp_at(&gates->now, gates->now.mono), write_call,
                       gates);
    if (gates->history->damaged || g_hash_table_size(gates->history->sites) > 0)
        gates->outbox.page_due = true;
    gates->outbox.summary_due = gates->outbox.summary_due || gates->outbox.summary_wanted;
    gates->outbox.news_due = gates->outbox.blocked;
}

/* A claim may have to wait for one commit to end before its own begins. */
Span gates_lead(const Gates *gates)
{
    return span_min(span_max((Span){3 * gates->outbox.commit_time.us}, GATES_LEAD_LEAST),
                    GATES_LEAD_MOST);
}

MonoTime gates_batch_due(const Gates *gates)
{
    const Outbox *outbox = &gates->outbox;
    MonoTime now = gates->now.mono, retry = mono_add(outbox->last_receipt, RETRY_EVERY);

    if (outbox->unsettled)
        return MONO_NEVER;
    if (outbox->blocked)
        return outbox->news_due ? now : retry;
    if (outbox->page_due || outbox->news_due || outbox->summary_due ||
        outbox->recorded < outbox->serial)
        return now;
    if (outbox->summary_wanted)
        return mono_add(outbox->last_summary, RETRY_EVERY);
    if (gates->setup.shared)
        return mono_min(mono_add(outbox->last_announced, FLEET_ANNOUNCE_EVERY),
                        gates->waiting > 0 ? mono_add(outbox->last_receipt, ASK_EVERY)
                                           : MONO_NEVER);
    return MONO_NEVER;
}

static bool summary_is_due(const Gates *gates)
{
    const Outbox *outbox = &gates->outbox;
    Span age = mono_since(gates->now.mono, outbox->last_summary);

    if (outbox->summary_due || (outbox->summary_wanted && age.us >= RETRY_EVERY.us))
        return true;
    return outbox->page_due && !outbox->blocked &&
           (age.us >= SUMMARY_EVERY.us ||
            outbox->since_summary >=
                MAX(SUMMARY_AFTER_LEAST, outbox->summary_size / SUMMARY_RECORDS_PER_ROW));
}

static GBytes *summarise(Gates *gates, const PageHead *head)
{
    Outbox *outbox = &gates->outbox;
    PageWriter writer = {0};

    history_prune(gates->history, gates->now.mono);
    outbox->summary_size = history_write(gates->history, &writer);
    fleet_write(gates->fleet, &writer);
    outbox->since_summary = 0;
    outbox->summary_due = false;
    outbox->last_summary = gates->now.mono;
    return page_finish(&writer, head);
}

bool gates_take_batch(Gates *gates, Batch *batch)
{
    Outbox *outbox = &gates->outbox;
    MonoTime now = gates->now.mono;

    if (gates->waiting > 0)
        gates_mark_time(gates);
    if (mono_before(now, gates_batch_due(gates)))
        return false;
    if (!outbox->blocked && mono_since(now, outbox->last_announced).us >= FLEET_ANNOUNCE_EVERY.us)
        gates_announce(gates);

    bool summary = outbox->loaded && summary_is_due(gates);
    *batch = (Batch){0};
    if (summary || (outbox->loaded && outbox->page_due)) {
        PageHead head = {gates->setup.run, ++outbox->serial, gates->now};

        batch->summary = summary ? summarise(gates, &head) : NULL;
        batch->page = page_finish(&outbox->page, &head);
        outbox->taken = g_bytes_ref(batch->page);
        outbox->page_due = false;
        outbox->last_page = now;
    }
    outbox->news_due = false;
    outbox->unsettled = true;
    outbox->last_batch = now;
    return true;
}

void gates_expect_news(Gates *gates)
{
    gates->outbox.news_due = true;
}

uint64_t gates_last_page(const Gates *gates, bool holds_only)
{
    return holds_only ? gates->outbox.binding : gates->outbox.serial + gates->outbox.page_due;
}

bool gates_page_recorded(const Gates *gates, uint64_t page)
{
    return gates->outbox.blocked || gates->outbox.recorded >= page;
}

const char *gates_trouble(const Gates *gates)
{
    return gates->outbox.trouble;
}
