#include "store/scribe.h"

#include "sys/scheduler.h"

/* Counted, since a call posted to the loop may outlive scribe_stop(). */
struct Scribe {
    Loop *loop;
    Ledger *ledger;
    ScribeEvents events;
    void *data;
    GThread *thread;

    GMutex lock; /* for the rest */
    GCond changed;
    Batch batch;
    Receipt receipt;
    bool submitted, settled, news, stopping;
};

static void scribe_clear(gpointer data)
{
    Scribe *scribe = data;

    g_mutex_clear(&scribe->lock);
    g_cond_clear(&scribe->changed);
}

static void report(Scribe *scribe)
{
    g_mutex_lock(&scribe->lock);
    g_auto(Receipt) receipt = scribe->receipt;
    bool settled = scribe->settled, news = scribe->news && !scribe->stopping;

    scribe->receipt = (Receipt){0};
    scribe->settled = scribe->news = false;
    g_mutex_unlock(&scribe->lock);
    if (settled)
        scribe->events.settled(scribe->data, &receipt);
    if (news)
        scribe->events.news(scribe->data);
}

static void on_posted(void *scribe)
{
    report(scribe);
    g_atomic_rc_box_release_full(scribe, scribe_clear);
}

/* These two are called with the lock, and give it up while they block. */
static bool work(Scribe *scribe)
{
    g_auto(Batch) batch = scribe->batch;
    Receipt receipt;

    scribe->submitted = false;
    g_mutex_unlock(&scribe->lock);
    bool usable = ledger_exchange(scribe->ledger, &batch, &receipt, NULL);
    g_mutex_lock(&scribe->lock);
    scribe->receipt = receipt;
    scribe->settled = true;
    loop_post(scribe->loop, on_posted, g_atomic_rc_box_acquire(scribe));
    return usable;
}

static bool listen_for_news(Scribe *scribe)
{
    g_mutex_unlock(&scribe->lock);
    bool news = ledger_wait(scribe->ledger);
    g_mutex_lock(&scribe->lock);
    /* A batch that has just come brings the news with it. */
    if (news && !scribe->submitted) {
        scribe->news = true;
        loop_post(scribe->loop, on_posted, g_atomic_rc_box_acquire(scribe));
    }
    return news;
}

static gpointer run(gpointer data)
{
    Scribe *scribe = data;
    bool shared = ledger_is_shared(scribe->ledger), listening = shared;

    scheduler_prefer_promptness();
    g_mutex_lock(&scribe->lock);
    while (scribe->submitted || !scribe->stopping) {
        if (scribe->submitted)
            listening = work(scribe) && shared;
        else if (listening)
            listening = !listen_for_news(scribe);
        else
            g_cond_wait(&scribe->changed, &scribe->lock);
    }
    g_mutex_unlock(&scribe->lock);
    return NULL;
}

Scribe *scribe_start(Loop *loop, Ledger *ledger, const ScribeEvents *events, void *data)
{
    Scribe *scribe = g_atomic_rc_box_new0(Scribe);

    scribe->loop = loop;
    scribe->ledger = ledger;
    scribe->events = *events;
    scribe->data = data;
    g_mutex_init(&scribe->lock);
    g_cond_init(&scribe->changed);
    scribe->thread = g_thread_new("ledger", run, scribe);
    return scribe;
}

/* Called with the lock, which it gives up. */
static void rouse(Scribe *scribe)
{
    g_mutex_unlock(&scribe->lock);
    g_cond_signal(&scribe->changed);
    if (ledger_is_shared(scribe->ledger))
        ledger_wake(scribe->ledger);
}

void scribe_submit(Scribe *scribe, Batch batch)
{
    g_mutex_lock(&scribe->lock);
    scribe->batch = batch;
    scribe->submitted = true;
    rouse(scribe);
}

void scribe_stop(Scribe *scribe)
{
    g_mutex_lock(&scribe->lock);
    scribe->stopping = true;
    rouse(scribe);
    g_thread_join(scribe->thread);
    on_posted(scribe);
}
