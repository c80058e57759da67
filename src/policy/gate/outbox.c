/* Records on their way between the gates and the ledger. */
#include "policy/gate/gates_private.h"

/* A summary is written once the records since the last would take as long to read as it does. */
enum { SUMMARY_AFTER_LEAST = 4096, SUMMARY_RECORDS_PER_ROW = 8 };

#define SUMMARY_EVERY span_days(1)
#define MARK_EVERY span_minutes(1)
#define RETRY_EVERY span_seconds(1)
#define ASK_EVERY span_seconds(5)

/* By then a send has been checked by its origin, whatever became of its sender. */
static MonoTime expiry_of(const Send *send)
{
    return mono_add(send->start.at, (Span){2 * elapsed_padded(send->timeout).us});
}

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

/* Returns the gate that it bears on, if that exists. */
static Gate *apply(Gates *gates, const Record *record)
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

void gates_apply(Gates *gates, const Record *record)
{
    apply(gates, record);
}

void gates_write(Gates *gates, const Record *record)
{
    Outbox *outbox = &gates->outbox;

    page_add(&outbox->page, record);
    outbox->page_due = true;
    outbox->since_summary++;
    if (record->kind == RECORD_HOLD || record->kind == RECORD_RELEASE)
        outbox->binding = outbox->serial + 1;
    apply(gates, record);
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

/*
 * Ends the sends that nobody will. One left by our own last run was lost by now at the latest; one
 * of another instance's is given until no answer could still be coming.
 */
void gates_expire_sends(Gates *gates)
{
    g_autoptr(GList) sends = g_hash_table_get_values(gates->history->sends);
    MonoTime now = gates->now.mono;

    gates->next_expiry = MONO_NEVER;
    for (const GList *link = sends; link; link = link->next) {
        const Send *send = link->data;
        bool expired = !mono_before(now, expiry_of(send));

        if (send->in_hand)
            continue;
        if (!expired && send->instance != gates->setup.instance) {
            gates->next_expiry = mono_min(gates->next_expiry, expiry_of(send));
            continue;
        }

        MonoTime deadline = elapsed_after(send->start, send->timeout);
        Record record = gates_lost_record(gates, send, mono_min(now, deadline));
        /* Every other reader comes to the same view of one that has expired. */
        (expired ? gates_apply : gates_write)(gates, &record);
    }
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
    return true;
}

void gates_expect_news(Gates *gates)
{
    gates->outbox.news_due = true;
}

bool gates_holds_recorded(const Gates *gates)
{
    return gates->outbox.blocked || gates->outbox.recorded >= gates->outbox.binding;
}

const char *gates_trouble(const Gates *gates)
{
    return gates->outbox.trouble;
}

static void apply_to_line(Gates *gates, const Record *record)
{
    Gate *gate = NULL;

    if (record->kind == RECORD_WANT)
        gate = gates_get(gates, record->host, record->port);
    else if (record->kind == RECORD_SEND)
        gate = gates_find(gates, record->host, record->port);
    if (gate) {
        line_apply(&gate->line, gate_usage(gates, gate), record, gates->now.mono);
        gate_wake(gates, gate);
    }
}

static void read_news(Gates *gates, GBytes *page)
{
    PageReader reader = page_open(page);
    Bridge bridge = elapsed_sighting(&reader.head.written, &gates->now);

    while (page_next(&reader)) {
        Record record = reader.record;

        record.stamp = stamp_carry(record.stamp, bridge);

        Gate *gate = apply(gates, &record);
        if (gate && record.kind != RECORD_WITHDRAW)
            gate->contested = true;
        if (record.kind == RECORD_SEND)
            gates->next_expiry =
                mono_min(gates->next_expiry, expiry_of(history_send(gates->history, record.id)));
        apply_to_line(gates, &record);
        gates->outbox.since_summary++;
    }
}

/* The newest reading of each boot among the pages. */
static GArray *list_boots(const GPtrArray *pages)
{
    GArray *boots = g_array_new(FALSE, FALSE, sizeof(Reading));

    for (guint i = 0; i < pages->len; i++) {
        Reading written = page_open(pages->pdata[i]).head.written;
        guint j = 0;

        while (j < boots->len && g_array_index(boots, Reading, j).boot != written.boot)
            j++;
        if (j == boots->len)
            g_array_append_val(boots, written);
        else if (mono_before(g_array_index(boots, Reading, j).mono, written.mono))
            g_array_index(boots, Reading, j) = written;
    }
    return boots;
}

static void read_old_page(Gates *gates, GBytes *page, const GArray *boots)
{
    PageReader reader = page_open(page);
    const Reading *last = (const Reading *)boots->data;

    while (last->boot != reader.head.written.boot)
        last++;

    Bridge bridge = elapsed_bridge(&reader.head.written, last->mono, &gates->now);
    /* Saves this first sighting, so that a restart does not count from itself all over again. */
    if (bridge.shift.us != 0)
        gates->outbox.summary_due = true;
    while (page_next(&reader)) {
        Record record = reader.record;

        record.stamp = stamp_carry(record.stamp, bridge);
        apply(gates, &record);
    }
}

/* The summary, then the pages that it does not stand for. */
static GPtrArray *pages_to_read(const Receipt *receipt)
{
    GPtrArray *pages = g_ptr_array_new();
    PageHead summary = receipt->summary ? page_open(receipt->summary).head : (PageHead){0};

    if (receipt->summary)
        g_ptr_array_add(pages, receipt->summary);
    for (guint i = 0; i < receipt->pages->len; i++) {
        PageHead head = page_open(receipt->pages->pdata[i]).head;

        if (head.run != summary.run || head.serial > summary.serial)
            g_ptr_array_add(pages, receipt->pages->pdata[i]);
    }
    return pages;
}

static void read_whole(Gates *gates, const Receipt *receipt)
{
    g_autoptr(GPtrArray) pages = pages_to_read(receipt);
    g_autoptr(GArray) boots = list_boots(pages);

    history_forget_sends(gates->history);
    gates->secret = digest_key(receipt->secret);
    gates->outbox.loaded = true;
    gates->outbox.since_summary = receipt->pages->len;
    for (guint i = 0; i < pages->len; i++)
        read_old_page(gates, pages->pdata[i], boots);
    if (receipt->damaged) {
        /* Other instances may still be sending what was lost, for one timeout more. */
        gates_write(gates, &(Record){RECORD_DAMAGE, "", .count = 1 + gates->setup.shared,
                                     .stamp = stamp_at(&gates->now, gates->now.mono)});
        gates->outbox.summary_due = true;
    }
    gates_announce(gates);
    gates_review_time(gates);
    gates_regroup(gates);
}

static void note_state(Gates *gates, const Receipt *receipt)
{
    Outbox *outbox = &gates->outbox;

    gates->stale = gates->stale || outbox->blocked != receipt->blocked;
    outbox->unsettled = false;
    outbox->blocked = receipt->blocked;
    outbox->recorded = receipt->recorded;
    outbox->summary_wanted = receipt->wants_summary;
    outbox->last_receipt = gates->now.mono;
    g_free(outbox->trouble);
    outbox->trouble = g_strdup(receipt->trouble);
}

void gates_settle(Gates *gates, const Receipt *receipt)
{
    g_autoptr(GBytes) taken = g_steal_pointer(&gates->outbox.taken);

    note_state(gates, receipt);
    if (receipt->whole)
        read_whole(gates, receipt);
    for (guint i = 0; !receipt->whole && i < receipt->pages->len; i++)
        read_news(gates, receipt->pages->pdata[i]);
    if (taken && gates->setup.shared)
        for (PageReader reader = page_open(taken); page_next(&reader);)
            apply_to_line(gates, &reader.record);
    for (guint i = 0; i < gates->awaiting->len; i++) {
        Gate *gate = gates->awaiting->pdata[i];

        gate->awaiting = false;
        gate_wake(gates, gate);
    }
    g_ptr_array_set_size(gates->awaiting, 0);
    gates_refresh(gates);
}
