/* One trip through the gate, shared by the requests that would send the same thing. */
#include "policy/forward.h"
#include "proxy/dispatch_private.h"
#include "sys/clock.h"

typedef struct {
    Digest url;
    GQueue flights;
} Siblings;

static void list_by_url(Flight *flight)
{
    Siblings *siblings = g_hash_table_lookup(flight->dispatch->by_url, &flight->url);

    if (!siblings) {
        siblings = g_new0(Siblings, 1);
        siblings->url = flight->url;
        g_hash_table_insert(flight->dispatch->by_url, &siblings->url, siblings);
    }
    g_queue_push_tail_link(&siblings->flights, &flight->url_link);
    flight->is_listed = true;
}

static void unlist(Flight *flight)
{
    Siblings *siblings = g_hash_table_lookup(flight->dispatch->by_url, &flight->url);

    g_queue_unlink(&siblings->flights, &flight->url_link);
    if (!siblings->flights.head)
        g_hash_table_remove(flight->dispatch->by_url, &flight->url);
}

static GList *first_sibling(Dispatch *dispatch, Digest url)
{
    Siblings *siblings = g_hash_table_lookup(dispatch->by_url, &url);

    return siblings ? siblings->flights.head : NULL;
}

void flights_notice_copy(const Flight *flight)
{
    for (GList *link = first_sibling(flight->dispatch, flight->url); link; link = link->next)
        if (((Flight *)link->data)->state != FLIGHT_SENT)
            flight_look_again(link->data);
}

void flights_invalidate(Dispatch *dispatch, Digest url, const Flight *except)
{
    cache_invalidate(dispatch->cache, url);
    for (GList *link = first_sibling(dispatch, url); link; link = link->next) {
        Flight *flight = link->data;
        if (flight->state == FLIGHT_SENT && flight != except) {
            flight->is_outdated = true;
            flight_close(flight);
        }
    }
}

void flight_close(Flight *flight)
{
    if (flight->is_joinable)
        g_hash_table_remove(flight->dispatch->joinable, &flight->id);
    flight->is_joinable = false;
}

void flight_abandon(Flight *flight)
{
    if (flight->fetch)
        fetch_abort(flight->fetch, "weir is stopping");
    g_clear_pointer(&flight->ticket, ticket_cancel);
    g_clear_pointer(&flight->lease, lease_free);
}

void flight_free(Flight *flight)
{
    g_assert(!flight->waiters.head);
    g_clear_pointer(&flight->fetch, fetch_free);
    flight_abandon(flight);
    flight_close(flight);
    if (flight->is_listed)
        unlist(flight);
    g_queue_unlink(&flight->dispatch->flights, &flight->link);
    timer_stop(&flight->settle);
    errand_clear(&flight->errand);
    g_free(flight);
}

void flight_visit(Flight *flight, void (*visit)(Waiter *waiter))
{
    for (GList *link = flight->waiters.head, *next; link; link = next) {
        next = link->next;
        visit(link->data);
    }
}

Turn flight_forecast(Flight *flight)
{
    return flight->ticket ? ticket_forecast(flight->ticket)
                          : keeper_forecast(flight->dispatch->keeper, flight->errand.request);
}

static bool is_wanted(const Flight *flight)
{
    return flight->waiters.head || flight->is_refresh;
}

static void announce_send(Waiter *waiter)
{
    timer_stop(&waiter->timer);
    if (waiter->sending)
        waiter->sending(waiter->data);
}

/* The copy may have been purged or replaced in the queue. A quick look finds any small one. */
static void review_copy(Errand *errand, Cache *cache)
{
    const Entry *known = errand->found.entry;
    Found found = known ? cache_find(cache, &errand->lookup) : (Found){0};

    if (found.entry || (known && spool_file(known->body) < 0))
        errand_set_found(errand, found);
}

static void on_go(void *data, MonoTime deadline)
{
    Flight *flight = data;

    flight->state = FLIGHT_SENT;
    timer_stop(&flight->settle);
    errand_update(&flight->errand, flight->dispatch);
    review_copy(&flight->errand, flight->dispatch->cache);
    flight_visit(flight, announce_send);
    fetch_start(flight, deadline);
}

static void on_delayed(void *flight)
{
    flight_visit(flight, waiter_screen);
}

static void enqueue(Flight *flight)
{
    static const TicketEvents events = {on_go, on_delayed};

    flight->state = FLIGHT_QUEUED;
    flight->ticket = keeper_enqueue(flight->dispatch->keeper, flight->errand.request,
                                    !flight->is_urgent, &events, flight);
}

static void take_new_copy(Waiter *waiter)
{
    waiter->refresh = false;
    waiter_start(waiter);
}

static bool is_fresh(const Errand *errand, const Found *found)
{
    return found->entry &&
           freshness_reuse(&found->entry->copy, &found->freshness, &errand->lookup, clock_moment())
                   .kind == REUSE_FRESH;
}

static bool is_new_and_fresh(const Errand *errand, const Found *found)
{
    const Entry *known = errand->found.entry;

    return is_fresh(errand, found) &&
           (!known || known->copy.sent.wall.us != found->entry->copy.sent.wall.us);
}

/* While this instance waited for the lease, another may have fetched the answer. */
static void on_found_under_lease(Found found, void *data)
{
    Flight *flight = data;
    bool fetched = is_new_and_fresh(&flight->errand, &found);

    errand_set_found(&flight->errand, found);
    if (fetched || !is_wanted(flight)) {
        flight_close(flight);
        flight_visit(flight, take_new_copy);
        flight_free(flight);
        return;
    }
    enqueue(flight);
    flight_visit(flight, waiter_screen);
}

static void on_lease(void *data)
{
    Flight *flight = data;

    flight->state = FLIGHT_LOADING;
    cache_load(flight->dispatch->cache, &flight->errand.lookup, on_found_under_lease, flight);
}

static void on_settle(void *data)
{
    Flight *flight = data;

    if (flight->state == FLIGHT_SENT || flight->state == FLIGHT_LOADING)
        return;
    if (!is_wanted(flight))
        flight_free(flight);
    else if (flight->state == FLIGHT_NEW)
        enqueue(flight);
}

/* Only a whole, unconditional answer can serve other requests. */
static bool asks_for_whole(const Errand *errand, const char *via)
{
    const Entry *stored = errand->found.entry;
    Forward forward =
        forward_plan(errand->request, errand->lookup.route, stored ? &stored->copy : NULL, via);
    bool is_whole = forward.is_whole;

    forward_clear(&forward);
    return is_whole;
}

static Flight *flight_new(Waiter *leader, Digest id)
{
    Dispatch *dispatch = leader->dispatch;
    const Errand *errand = &leader->errand;
    Flight *flight = g_new(Flight, 1);

    *flight = (Flight){.link.data = flight,
                       .url_link.data = flight,
                       .dispatch = dispatch,
                       .id = id,
                       .url = errand->lookup.key.url,
                       .reason = waiter_reason(leader),
                       .leader = leader,
                       .settle = timer_new(dispatch->loop, on_settle, flight)};
    errand_init(&flight->errand, dispatch, errand->request, errand->body, errand->cached);
    flight->errand.found = errand->found;
    if (errand->found.entry)
        entry_ref(errand->found.entry);
    g_queue_push_tail_link(&dispatch->flights, &flight->link);
    if (errand->cached)
        list_by_url(flight);
    flight->is_joinable = errand->cached && !leader->alone && asks_for_whole(errand, dispatch->via);
    if (flight->is_joinable) {
        g_hash_table_insert(dispatch->joinable, &flight->id, flight);
        flight->lease = cache_lease(dispatch->cache, id, on_lease, flight);
    }
    flight->state = flight->lease ? FLIGHT_LEASING : FLIGHT_NEW;
    return flight;
}

bool flight_join(Waiter *waiter)
{
    Dispatch *dispatch = waiter->dispatch;
    const Key *key = &waiter->errand.lookup.key;
    Digest id = digest_of(NULL, key, sizeof *key);
    bool shares = waiter->errand.cached && !waiter->alone;
    Flight *flight = shares ? g_hash_table_lookup(dispatch->joinable, &id) : NULL;

    if (flight && flight->fetch && !fetch_is_current(flight->fetch)) {
        flight_close(flight);
        flight = NULL;
    }
    if (!flight && dispatch->flights.length >= FLIGHT_LIMIT)
        return false;
    waiter->flight = flight ? flight : flight_new(waiter, id);
    g_queue_push_tail_link(&waiter->flight->waiters, &waiter->flight_link);
    return true;
}

void flight_keep(Waiter *waiter)
{
    Flight *flight = waiter->flight;

    if (!waiter->background && !flight->is_urgent) {
        flight->is_urgent = true;
        if (flight->state == FLIGHT_QUEUED)
            ticket_promote(flight->ticket);
    }
    if (flight->state == FLIGHT_NEW)
        enqueue(flight);
}

/* The ticket goes now, since the gate could open before the flight is next looked at. */
static void withdraw_if_unwanted(Flight *flight)
{
    if (flight->waiters.head || flight->state == FLIGHT_SENT)
        return;
    if (!flight->is_refresh && flight->state == FLIGHT_QUEUED) {
        g_clear_pointer(&flight->ticket, ticket_cancel);
        flight->state = FLIGHT_NEW;
    }
    timer_soon(&flight->settle);
}

void flight_look_again(Flight *flight)
{
    Errand *errand = &flight->errand;

    flight_visit(flight, waiter_look_again);
    if (!flight->is_refresh || flight->state != FLIGHT_QUEUED)
        return;

    /* The ticket borrows only the request, which an update leaves alone. */
    errand_update(errand, flight->dispatch);
    Found found = cache_find(flight->dispatch->cache, &errand->lookup);
    flight->is_refresh = !is_fresh(errand, &found);
    g_clear_pointer(&found.entry, entry_unref);
    withdraw_if_unwanted(flight);
}

void flight_leave(Waiter *waiter)
{
    Flight *flight = g_steal_pointer(&waiter->flight);

    if (!flight)
        return;
    g_queue_unlink(&flight->waiters, &waiter->flight_link);
    if (flight->leader == waiter)
        flight->leader = NULL;
    withdraw_if_unwanted(flight);
}
