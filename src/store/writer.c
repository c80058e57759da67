#include "store/writer.h"

enum {
    LINGER_US = 20000, /* how long changes that no one waits for may gather */
    TENDING_STEPS = 8, /* after each batch: enough that eviction outruns writing */
};

struct Writer {
    Archive *archive;
    Memory *memory;
    ChangeSink sink;
    void *data;
    GThread *thread;
    GThreadPool *scanner; /* searches large bodies for credentials, so that small ones pass them */
    GQueue purges;        /* in progress; the thread's own */

    GMutex lock;
    GCond changed;
    GQueue waiting;
    int64_t backlog;
    bool urgent, stopping;
};

static bool is_awaited(const Change *change)
{
    return change->kind != CHANGE_PUT || change->done || change->entry->copy.is_costly;
}

static bool enqueue(Writer *writer, Change *change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
    bool awaited = is_awaited(change), was_urgent = writer->urgent;

    if (change->kind == CHANGE_PUT &&
        writer->backlog > (awaited ? WRITER_BACKLOG : WRITER_CHEAP_BACKLOG))
        return false;
    g_queue_push_tail(&writer->waiting, change);
    writer->backlog += change_weight(change);
    writer->urgent |= awaited || writer->backlog >= archive_batch_size(writer->archive);
    if (writer->waiting.length == 1 || writer->urgent != was_urgent)
        g_cond_signal(&writer->changed);
    return true;
}

static void hand_on(Writer *writer, Change *change)
{
    if (change->kind == CHANGE_PUT)
        memory_settle(writer->memory, &change->label, change->entry, change->saved);
    if (change->kind == CHANGE_FORGET)
        memory_unbar(writer->memory, change->label.url);
    writer->sink(change, writer->data);
}

static void enqueue_or_give_up(Writer *writer, Change *change)
{
    if (enqueue(writer, change))
        return;
    record_clear(&change->record);
    hand_on(writer, change);
}

static void scan(void *change, void *writer)
{
    change_prepare(change);
    enqueue_or_give_up(writer, change);
}

void writer_submit(Writer *writer, Change *change)
{
    if (!change_is_bulky(change) || change->credentials->len == 0) {
        enqueue_or_give_up(writer, change);
        return;
    }
    /* A pool of our own: the threads of GLib's shared one wake up to time out. */
    if (!writer->scanner)
        writer->scanner = g_thread_pool_new(scan, writer, 1, TRUE, NULL);
    g_thread_pool_push(writer->scanner, change, NULL);
}

void writer_wake(Writer *writer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);

    writer->urgent = true;
    g_cond_signal(&writer->changed);
}

static void await_work(Writer *writer)
{
    while (!writer->urgent && writer->waiting.length == 0)
        g_cond_wait(&writer->changed, &writer->lock);

    gint64 deadline = g_get_monotonic_time() + LINGER_US;
    while (!writer->urgent && g_cond_wait_until(&writer->changed, &writer->lock, deadline))
        continue;
}

/* A purge ends a batch. Returns false once all is done and the writer is to stop. */
static bool take_batch(Writer *writer, bool busy, GQueue *batch, Change **purge)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
    int64_t room = archive_batch_size(writer->archive);

    if (writer->stopping && writer->waiting.length == 0 && writer->purges.length == 0)
        return false;
    if (!busy && !writer->stopping)
        await_work(writer);
    while (room > 0 && !*purge && writer->waiting.length > 0) {
        Change *change = g_queue_pop_head(&writer->waiting);
        int64_t weight = change_weight(change);

        room -= weight;
        writer->backlog -= weight;
        if (change->kind == CHANGE_PURGE)
            *purge = change;
        else
            g_queue_push_tail(batch, change);
    }
    writer->urgent = writer->waiting.length > 0;
    return true;
}

static void write_batch(Writer *writer, GQueue *batch)
{
    for (GList *link = batch->head; link; link = link->next) {
        Change *change = link->data;

        /* While a large body was searched, a later change may have passed it and made it void. */
        if (change->record.head && !memory_holds(writer->memory, &change->label))
            record_clear(&change->record);
        else if (change->kind == CHANGE_PUT)
            change_prepare(change);
    }
    archive_write(writer->archive, batch);
    while (batch->length > 0)
        hand_on(writer, g_queue_pop_head(batch));
}

static void advance_purge(Writer *writer, Change *purge, bool (*step)(Archive *, Change *))
{
    if (step(writer->archive, purge))
        g_queue_push_tail(&writer->purges, purge);
    else
        hand_on(writer, purge);
}

static bool tend(Writer *writer)
{
    for (int step = 0; step < TENDING_STEPS; step++)
        if (!archive_tend(writer->archive))
            return false;
    return true;
}

static void *run(void *data)
{
    Writer *writer = data;
    GQueue batch = G_QUEUE_INIT;
    Change *purge = NULL;

    for (bool busy = true; take_batch(writer, busy, &batch, &purge);) {
        if (batch.length > 0)
            write_batch(writer, &batch);
        if (purge)
            advance_purge(writer, g_steal_pointer(&purge), archive_start_purge);
        if (writer->purges.length > 0)
            advance_purge(writer, g_queue_pop_head(&writer->purges), archive_continue_purge);
        busy = tend(writer) || writer->purges.length > 0;
    }
    return NULL;
}

Writer *writer_new(Archive *archive, Memory *memory, ChangeSink sink, void *data)
{
    Writer *writer = g_new(Writer, 1);

    *writer = (Writer){.archive = archive, .memory = memory, .sink = sink, .data = data};
    g_mutex_init(&writer->lock);
    g_cond_init(&writer->changed);
    writer->thread = g_thread_new("cache", run, writer);
    return writer;
}

void writer_free(Writer *writer)
{
    if (writer->scanner)
        g_thread_pool_free(writer->scanner, FALSE, TRUE);
    g_mutex_lock(&writer->lock);
    writer->stopping = true;
    g_mutex_unlock(&writer->lock);
    writer_wake(writer);
    g_thread_join(writer->thread);
    g_cond_clear(&writer->changed);
    g_mutex_clear(&writer->lock);
    g_free(writer);
}
