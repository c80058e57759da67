#include "proxy/poller_private.h"

#include "policy/redaction.h"
#include "proxy/poll_page.h"
#include "proxy/poll_result.h"
#include "sys/clock.h"

/* Past either, collected polls are forgotten early, and then new ones are refused. */
enum { POLL_COUNT_LIMIT = 20000, POLL_RESULTS_LIMIT = 1 << 30 };

struct PollWaiter {
    Poll *poll;     /* it waits for one of these three */
    Answer *result; /* to be delivered on the loop's next turn */
    Waiter *direct; /* for a request that may cause no fetch */
    GList link;
    Timer timer;
    bool is_first_client;
    char *base;
    Answered answered;
    void *data;
};

static Poller *poller_of(const Poll *poll)
{
    return (Poller *)poll->host;
}

static const Route *route_of(const Poller *poller, const Request *request)
{
    return rulebook_route(dispatch_config(poller->host.dispatch)->rulebook, &request->url);
}

static void hash_request(Hasher *hasher, const Poller *poller, const Request *request)
{
    const DigestKey *secret = polls_secret(poller->host.store);
    Key key = key_of(secret, request, route_of(poller, request));

    hasher_start(hasher, secret);
    hasher_add_part(hasher, text_of(request_is(request, "HEAD") ? "GET" : request->method));
    hasher_add(hasher, &key, sizeof key);
    hasher_add(hasher, &request->body, sizeof request->body);
}

static Digest finder_of(const Poller *poller, const Request *request)
{
    Hasher hasher;

    hash_request(&hasher, poller, request);
    return hasher_finish(&hasher);
}

/* Takes in even the credentials that the key ignores, so that the files alone cannot give it. */
static Digest id_of(const Poller *poller, const Request *request, Digest nonce)
{
    g_autoptr(GPtrArray) credentials = redaction_credentials(request, route_of(poller, request));
    Hasher hasher;

    hash_request(&hasher, poller, request);
    hasher_add(&hasher, &nonce, sizeof nonce);
    for (unsigned i = 0; i < credentials->len; i++)
        hasher_add_part(&hasher, text_of(credentials->pdata[i]));
    return hasher_finish(&hasher);
}

static Digest handle_of(Digest id)
{
    return digest_of(NULL, &id, sizeof id);
}

Poll *poller_find(const Poller *poller, Digest id)
{
    Digest handle = handle_of(id);

    return g_hash_table_lookup(poller->by_handle, &handle);
}

static void set_awaits_hit(Poll *poll, bool awaits)
{
    if (awaits != poll->awaits_hit)
        atomic_fetch_add(&poller_of(poll)->awaiting_hits, awaits ? 1U : -1U);
    poll->awaits_hit = awaits;
}

/* From now on the same request starts another poll. */
static void detach(Poll *poll)
{
    GHashTable *by_finder = poller_of(poll)->by_finder;

    if (g_hash_table_lookup(by_finder, &poll->record.finder) == poll)
        g_hash_table_remove(by_finder, &poll->record.finder);
    set_awaits_hit(poll, false);
}

static void enlist(Poll *poll)
{
    Poller *poller = poller_of(poll);

    poll->in_all.data = poll;
    g_queue_push_tail_link(&poller->all, &poll->in_all);
    g_hash_table_insert(poller->by_handle, &poll->record.handle, poll);
    g_hash_table_replace(poller->by_finder, &poll->record.finder, poll);
    poller->last_number = MAX(poller->last_number, poll->record.number);
    poller->result_bytes += poll->record.result_size;
}

static void forget(Poll *poll)
{
    Poller *poller = poller_of(poll);

    detach(poll);
    g_hash_table_remove(poller->by_handle, &poll->record.handle);
    g_queue_unlink(&poller->all, &poll->in_all);
    if (poll->in_collected.data != NULL)
        g_queue_unlink(&poller->collected, &poll->in_collected);
    poller->result_bytes -= poll->record.result_size;
    if (poll->saved)
        polls_remove(poller->host.store, poll->record.number);
    poll_free(poll);
}

void poller_mark_collected(Poll *poll)
{
    poll->record.collected = true;
    if (poll->in_collected.data == NULL) {
        poll->in_collected.data = poll;
        g_queue_push_tail_link(&poller_of(poll)->collected, &poll->in_collected);
    }
}

/* Only a client that knows the ID can still come for it. */
void poller_give_up_result(Poll *poll)
{
    if (!poll->record.announced) {
        forget(poll);
        return;
    }
    detach(poll);
    poller_mark_collected(poll);
    poll_save(poll);
}

static void waiter_free(PollWaiter *waiter)
{
    if (waiter->poll != NULL)
        g_queue_unlink(&waiter->poll->waiters, &waiter->link);
    timer_stop(&waiter->timer);
    g_free(waiter->base);
    g_free(waiter);
}

static void waiter_answer(Answer *answer, void *data)
{
    PollWaiter *waiter = data;
    Answered answered = waiter->answered;
    void *client = waiter->data;

    waiter_free(waiter);
    answered(answer, client);
}

Answer *poller_result_for(Poll *poll, const char *base, bool is_first_client)
{
    Answer *answer = poll_result(poll, is_first_client);

    poll_page_link_job(poll, base, answer);
    return answer;
}

/* A plain GET whose client has gone is the cache's business, and a cancelled poll is no one's. */
static bool is_worth_collecting(const Poll *poll)
{
    const PollRecord *record = &poll->record;

    if (record->state == POLL_CANCELLED)
        return false;
    return record->announced || record->tries > (request_is_safe(poll->request) ? 1 : 0);
}

/* Each waiter takes its answer along and is called on a later turn, when the poll may be gone. */
static void hand_over(PollWaiter *waiter)
{
    Poll *poll = waiter->poll;

    waiter->result = poller_result_for(poll, waiter->base, waiter->is_first_client);
    g_queue_unlink(&poll->waiters, &waiter->link);
    waiter->poll = NULL;
    timer_after(&waiter->timer, SPAN_ZERO);
}

static void on_finished(Poll *poll)
{
    bool collected = poll->waiters.length > 0 || !is_worth_collecting(poll);

    poller_of(poll)->result_bytes += poll->record.result_size;
    while (poll->waiters.length > 0)
        hand_over(poll->waiters.head->data);
    if (collected && !poll->record.announced) {
        forget(poll);
        return;
    }
    if (collected) {
        detach(poll);
        poller_mark_collected(poll);
    } else {
        set_awaits_hit(poll, poll->record.state == POLL_DONE);
    }
    poll_keep(poll);
}

static void on_waiter_timer(void *data)
{
    PollWaiter *waiter = data;
    Poll *poll = waiter->poll;

    if (poll == NULL) {
        waiter_answer(g_steal_pointer(&waiter->result), waiter);
        return;
    }
    if (!poll->record.announced) {
        poll->record.announced = true;
        poll_save(poll);
    }
    waiter_answer(poll_page(poll, 202, waiter->base), waiter);
}

void poll_waiter_cancel(PollWaiter *waiter)
{
    Poll *poll = waiter->poll;

    g_clear_pointer(&waiter->direct, waiter_cancel);
    g_clear_pointer(&waiter->result, answer_free);
    waiter_free(waiter);
    if (poll != NULL && poll->waiters.length == 0 && poll->record.tries == 0 &&
        !poll->record.announced)
        forget(poll);
}

static bool make_room(Poller *poller)
{
    while (poller->all.length >= POLL_COUNT_LIMIT || poller->result_bytes >= POLL_RESULTS_LIMIT) {
        if (poller->collected.length == 0)
            return false;
        forget(poller->collected.head->data);
    }
    return true;
}

/* The poll that a request joins or collects, and its ID. */
static Poll *find_by_request(Poller *poller, const Request *request, Digest *id)
{
    Digest finder = finder_of(poller, request);
    Poll *poll = g_hash_table_lookup(poller->by_finder, &finder);

    if (poll == NULL)
        return NULL;
    *id = poll->request ? poll->record.id : id_of(poller, request, poll->record.nonce);
    if (digest_equal(handle_of(*id), poll->record.handle) &&
        (!poll->record.collected || clock_mono().us < poll->collectable_until.us))
        return poll;
    detach(poll);
    return NULL;
}

static Poll *start_poll(Poller *poller, const Order *order)
{
    g_autoptr(Request) request = poll_first_request(order->request);
    PollRecord record = {.number = poller->last_number + 1,
                         .finder = finder_of(poller, order->request),
                         .nonce = polls_random()};

    record.id = id_of(poller, order->request, record.nonce);
    record.handle = handle_of(record.id);

    Poll *poll = poll_start(&poller->host, record, request, order->body);
    enlist(poll);
    return poll;
}

static void join(PollWaiter *waiter, Poll *poll, Span wait)
{
    waiter->poll = poll;
    waiter->link.data = waiter;
    g_queue_push_tail_link(&poll->waiters, &waiter->link);
    if (!span_is_forever(wait))
        timer_after(&waiter->timer, wait);
}

static void join_or_collect(PollWaiter *waiter, Poll *poll, Digest id, Span wait)
{
    bool finished = poll_state_is_final(poll->record.state);

    join(waiter, poll, wait);
    poll_wake(poll, id);
    if (finished) {
        hand_over(waiter);
        poller_give_up_result(poll);
    }
}

static void turn_away(PollWaiter *waiter)
{
    waiter->result = answer_problem(
        PROBLEM_OVERLOADED, "Nothing was sent: too many polls are running or wait to be collected. "
                            "`weir status` lists them, and `weir cancel` drops them.");
    timer_after(&waiter->timer, SPAN_ZERO);
}

PollWaiter *poller_fetch(Poller *poller, const Order *order, const char *base, Answered answered,
                         void *data)
{
    Dispatch *dispatch = poller->host.dispatch;
    PollWaiter *waiter = g_new(PollWaiter, 1);
    Digest id;

    *waiter = (PollWaiter){.timer = timer_new(dispatch_loop(dispatch), on_waiter_timer, waiter),
                           .base = g_strdup(base),
                           .answered = answered,
                           .data = data};
    if (freshness_forbids_fetch(order->request)) {
        waiter->direct = dispatch_fetch(dispatch, order, waiter_answer, waiter);
        return waiter;
    }

    Poll *poll = find_by_request(poller, order->request, &id);
    if (poll != NULL) {
        join_or_collect(waiter, poll, id, order->wait);
    } else if (make_room(poller)) {
        waiter->is_first_client = true;
        join(waiter, start_poll(poller, order), order->wait);
    } else {
        turn_away(waiter);
    }
    return waiter;
}

bool poller_awaits_hits(const Poller *poller)
{
    return atomic_load_explicit(&poller->awaiting_hits, memory_order_relaxed) > 0;
}

void poller_note_hit(Poller *poller, const Request *request)
{
    Digest finder = finder_of(poller, request);
    Poll *poll = g_hash_table_lookup(poller->by_finder, &finder);

    if (poll != NULL && poll_state_is_final(poll->record.state))
        poller_give_up_result(poll);
}

static void restore(Poller *poller, PollRecord record)
{
    Poll *poll = poll_restore(&poller->host, record);

    enlist(poll);
    if (record.collected)
        poller_mark_collected(poll);
    else
        set_awaits_hit(poll, record.state == POLL_DONE);
    if (record.shows_id)
        poll_wake(poll, record.id);
}

Poller *poller_open(Dispatch *dispatch, const char *state, GError **error)
{
    g_autoptr(GArray) records = NULL;
    Polls *store = polls_open(state, &records, error);

    if (store == NULL)
        return NULL;

    Poller *poller = g_new0(Poller, 1);
    poller->host = (PollHost){dispatch, store, .finished = on_finished, .expired = forget};
    poller->by_finder = g_hash_table_new(digest_table_hash, digest_table_equal);
    poller->by_handle = g_hash_table_new(digest_table_hash, digest_table_equal);
    g_array_set_clear_func(records, NULL);
    for (unsigned i = 0; i < records->len; i++)
        restore(poller, g_array_index(records, PollRecord, i));
    return poller;
}

void poller_stop(Poller *poller)
{
    poller->host.stopped = true;
    for (GList *link = poller->all.head; link != NULL; link = link->next)
        poll_stop(link->data);
}

void poller_free(Poller *poller)
{
    while (poller->all.length > 0)
        poll_free(g_queue_pop_head_link(&poller->all)->data);
    g_hash_table_unref(poller->by_finder);
    g_hash_table_unref(poller->by_handle);
    polls_free(poller->host.store);
    g_free(poller);
}
