/* What the ledger brings back: the pages of earlier runs and of other instances. */
#include "policy/gate/gates_private.h"

/* By then a send has been checked by its origin, whatever became of its sender. */
static MonoTime expiry_of(const Send *send)
{
    return mono_add(send->start.at, (Span){2 * elapsed_padded(send->timeout).us});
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
        gates_record(gates, &record, !expired);
    }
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

        Gate *gate = gates_apply(gates, &record);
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

static void read_old_page(Gates *gates, GBytes *page, const GArray *boots, RecordCall call,
                          void *data)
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
        call(data, &record);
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

static void read_old_pages(Gates *gates, const GPtrArray *pages, RecordCall call, void *data)
{
    g_autoptr(GArray) boots = list_boots(pages);

    for (guint i = 0; i < pages->len; i++)
        read_old_page(gates, pages->pdata[i], boots, call, data);
}

static void apply_call(void *gates, const Record *record)
{
    gates_apply(gates, record);
}

typedef struct {
    History *history;
    MonoTime now;
} Legacy;

static void add_to_legacy(void *data, const Record *record)
{
    const Legacy *legacy = data;

    history_apply(legacy->history, record, legacy->now);
}

/* What another ledger's pages add up to, as one page on our own clock. */
static GBytes *sum_up(Gates *gates, const Receipt *receipt)
{
    g_autoptr(GPtrArray) pages = pages_to_read(receipt);
    Legacy legacy = {history_new(gates->history->horizon_of, gates), gates->now.mono};
    PageWriter writer = {0};

    read_old_pages(gates, pages, add_to_legacy, &legacy);
    history_write(legacy.history, &writer);
    history_free(legacy.history);
    return page_finish(&writer, &(PageHead){0});
}

/* Its digests were made with another secret, so each now stands for every URL or credential. */
static void inherit(Gates *gates, const Receipt *receipt)
{
    g_autoptr(GBytes) page = sum_up(gates, receipt);
    const History *history = gates->history;

    for (PageReader reader = page_open(page); page_next(&reader);) {
        Record record = reader.record;

        record.digest = (Digest){{0}};
        record.instance = gates->setup.instance;
        if (record.kind != RECORD_DAMAGE || !history->damaged ||
            mono_before(history->damage.at, record.stamp.at))
            gates_write(gates, &record);
    }
}

static void read_whole(Gates *gates, const Receipt *receipt)
{
    g_autoptr(GPtrArray) pages = pages_to_read(receipt);

    history_forget_sends(gates->history);
    gates->secret = digest_key(receipt->secret);
    gates->outbox.loaded = true;
    gates->outbox.since_summary = receipt->pages->len;
    read_old_pages(gates, pages, apply_call, gates);
    if (receipt->inherited)
        inherit(gates, receipt->inherited);
    /* A weir that never runs for a whole day must prune its ledger too. */
    if (pages->len > 0 &&
        wall_since(gates->now.wall, page_open(pages->pdata[0]).head.written.wall).us >
            SUMMARY_EVERY.us)
        gates->outbox.last_summary.us = gates->now.mono.us - SUMMARY_EVERY.us;
    if (receipt->damaged || (receipt->inherited && receipt->inherited->damaged)) {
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
    if (outbox->unsettled && !receipt->blocked)
        outbox->commit_time =
            span_max((Span){outbox->commit_time.us / 8 * 7},
                     span_min(mono_since(gates->now.mono, outbox->last_batch), GATES_LEAD_MOST));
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
