#include "proxy/exchange.h"

#include "base/counters.h"
#include "base/error.h"
#include "base/log.h"
#include "http/links.h"
#include "policy/poll.h"
#include "policy/redaction.h"
#include "sys/clock.h"

#define REQUEST_BODY_LIMIT (INT64_C(2) << 30)

/* Counted atomically: the client has a reference, and so has each trip to the other thread. */
typedef struct {
    Worker *worker;
    Config *config;
    Request *request;
    Spool *body;
    Way way;
    Links links;
    Span wait;

    Client *client; /* the worker's; NULL once it has gone */
    bool is_away;   /* the worker's: it is with the proxy's thread */

    GList polling_link; /* these are the proxy thread's */
    Waiter *waiter;
    PollWaiter *poll_waiter;

    Answer *answer; /* on its way back */
} Exchange;

static void exchange_clear(gpointer data)
{
    Exchange *exchange = data;

    g_clear_pointer(&exchange->answer, answer_free);
    g_clear_pointer(&exchange->body, spool_unref);
    g_free((char *)exchange->links.base);
    request_free(exchange->request);
    config_unref(exchange->config);
}

static void exchange_unref(Exchange *exchange)
{
    g_atomic_rc_box_release_full(exchange, exchange_clear);
}

/* Whether the client takes weir for the origin. */
static bool is_reverse(Way way)
{
    return way == WAY_PREFIX || way == WAY_NAME;
}

/*
 * By prefix or name, an origin's page comes from weir's own address, where its scripts would pass
 * the browser guard.
 */
static void confine_page(Answer *answer, Way way, const Request *request)
{
    if (!is_reverse(way))
        return;
    const char *accept = fields_get(&request->fields, FIELD_ACCEPT);
    if (fields_have(&request->fields, FIELD_SEC_FETCH_SITE) ||
        (accept && strstr(accept, "text/html")))
        fields_add(&answer->extra, "Content-Security-Policy", "sandbox");
}

static void log_hit(const Lookup *lookup)
{
    g_autofree char *url = redaction_url(&lookup->request->url, &lookup->route->settings);

    log_line("hit %s %s", lookup->request->method, url);
}

typedef struct {
    Poller *poller;
    Request *request;
} HitNote;

static void deliver_hit_note(void *data)
{
    g_autofree HitNote *note = data;

    poller_note_hit(note->poller, note->request);
    request_free(note->request);
}

/* A hit may be a finished poll's result, which then counts as collected. */
static void tell_poller(Proxy *proxy, const Request *request)
{
    HitNote note = {proxy->poller, request_copy(request)};

    loop_post(proxy->loop, deliver_hit_note, g_memdup2(&note, sizeof note));
}

/* Fills in `hit`, with a reference to its entry, if the cache has a fresh copy at hand. */
static bool find_hit(const Worker *worker, const Config *config, const Request *request,
                     Answer *hit)
{
    Cache *cache = dispatch_cache(worker->proxy->dispatch);
    Lookup lookup = {.request = request, .route = rulebook_route(config->rulebook, &request->url)};

    if (!key_is_cacheable(request, &lookup.route->settings))
        return false;
    lookup.secret = cache_secret(cache);
    lookup.key = key_of(lookup.secret, request, lookup.route);

    Found found = cache_find(cache, &lookup);
    if (!found.entry)
        return false;
    Reuse reuse = freshness_reuse(&found.entry->copy, &found.freshness, &lookup, clock_moment());
    if (reuse.kind != REUSE_FRESH) {
        entry_unref(found.entry);
        return false;
    }
    counter_add(COUNTER_HITS);
    if (config->log_hits)
        log_hit(&lookup);
    if (poll_is_wanted(&lookup.route->settings) && poller_awaits_hits(worker->proxy->poller))
        tell_poller(worker->proxy, request);
    *hit = (Answer){.source = SOURCE_CACHE,
                    .entry = found.entry,
                    .is_whole = true,
                    .age = reuse.age,
                    .ttl = reuse.ttl};
    return true;
}

static bool serve_hit(Worker *worker, Client *client, const Entrance *entrance)
{
    Answer hit;

    if (entrance->way == WAY_LOCAL || !find_hit(worker, worker->config, &entrance->request, &hit))
        return false;

    bool has_links = is_reverse(entrance->way) && links_present(&hit.entry->copy.fields);
    g_autofree char *base = has_links ? entrance_base(entrance, worker->proxy->listeners) : NULL;
    confine_page(&hit, entrance->way, &entrance->request);
    presenter_reply(worker->presenter, client, &entrance->request, &hit,
                    has_links ? &(Links){base, entrance->api} : NULL);
    answer_clear(&hit);
    return true;
}

static Answer *too_large(void)
{
    return answer_problem(PROBLEM_BODY_TOO_LARGE, "A request's body may have 2 GiB at most.");
}

void *exchange_begin(void *data, Client *client, const Inbound *inbound)
{
    Worker *worker = data;
    Entrance entrance;

    worker_follow_config(worker);
    g_autoptr(Answer) refusal = entrance_open(&worker->porter, inbound, &entrance);
    if (!refusal && inbound->length > REQUEST_BODY_LIMIT)
        refusal = too_large();
    if (refusal) {
        counter_add(COUNTER_BAD_REQUESTS);
        presenter_reply(worker->presenter, client, &entrance.request, refusal, NULL);
        return NULL;
    }
    if (inbound->length == 0 && serve_hit(worker, client, &entrance))
        return NULL;

    Exchange *exchange = g_atomic_rc_box_new(Exchange);
    *exchange = (Exchange){
        .worker = worker,
        .config = config_ref(worker->config),
        .request = request_copy(&entrance.request),
        .way = entrance.way,
        .links = {entrance_base(&entrance, worker->proxy->listeners), entrance.api},
        .wait = entrance.wait,
        .client = client,
        .polling_link.data = exchange,
    };
    return exchange;
}

void exchange_take_body(void *data, Text piece)
{
    Exchange *exchange = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(Answer) refusal = NULL;

    if (!exchange->body)
        exchange->body = spool_new();
    if (spool_size(exchange->body) + (int64_t)piece.size > REQUEST_BODY_LIMIT)
        refusal = too_large();
    else if (!spool_append(exchange->body, piece.data, piece.size, &error))
        refusal = answer_problem(PROBLEM_UNAVAILABLE, "Nothing was sent: %s.", error->message);
    if (refusal) {
        g_autofree char *response = presenter_format(refusal);
        counter_add(COUNTER_BAD_REQUESTS);
        client_abort(exchange->client, response);
    }
}

static void reply(Exchange *exchange, Answer *answer)
{
    confine_page(answer, exchange->way, exchange->request);
    presenter_reply(exchange->worker->presenter, exchange->client, exchange->request, answer,
                    is_reverse(exchange->way) ? &exchange->links : NULL);
}

static void on_return(void *data)
{
    Exchange *exchange = data;
    g_autoptr(Answer) answer = g_steal_pointer(&exchange->answer);

    exchange->is_away = false;
    if (exchange->client)
        reply(exchange, answer);
    exchange_unref(exchange);
}

static void stop_waiting(Exchange *exchange)
{
    if (exchange->poll_waiter)
        g_queue_unlink(&exchange->worker->proxy->polling, &exchange->polling_link);
    exchange->poll_waiter = NULL;
    exchange->waiter = NULL;
}

static void on_answered(Answer *answer, void *data)
{
    Exchange *exchange = data;

    stop_waiting(exchange);
    exchange->answer = answer;
    loop_post(exchange->worker->loop, on_return, exchange);
}

static Answer *stopping(void)
{
    return answer_problem(PROBLEM_UNAVAILABLE,
                          "weir is stopping. A poll that has begun goes on when it starts again; "
                          "repeat the request to join it.");
}

static void forward(Proxy *proxy, Exchange *exchange)
{
    const Rulebook *rulebook = dispatch_config(proxy->dispatch)->rulebook;
    const Settings *settings = &rulebook_route(rulebook, &exchange->request->url)->settings;
    Order order = {.request = exchange->request,
                   .body = exchange->body,
                   .wait = exchange->wait.us < 0 ? settings->wait : exchange->wait};

    if (proxy->watcher)
        watcher_note_reader(proxy->watcher, exchange->request);
    if (!poll_is_wanted(settings)) {
        exchange->waiter = dispatch_fetch(proxy->dispatch, &order, on_answered, exchange);
    } else if (proxy->draining) {
        on_answered(stopping(), exchange);
    } else {
        g_queue_push_tail_link(&proxy->polling, &exchange->polling_link);
        exchange->poll_waiter =
            poller_fetch(proxy->poller, &order, exchange->links.base, on_answered, exchange);
    }
}

static void on_arrival(void *data)
{
    Exchange *exchange = data;
    Proxy *proxy = exchange->worker->proxy;
    const Request *request = exchange->request;

    if (exchange->way != WAY_LOCAL)
        forward(proxy, exchange);
    else if (g_str_has_prefix(request->url.path.data, POLLER_PATH))
        on_answered(poller_serve(proxy->poller, request, exchange->links.base), exchange);
    else
        on_answered(proxy->local(proxy, request), exchange);
}

/* A request with a body is known only once that is whole. */
static bool finish_body(Exchange *exchange)
{
    Answer hit;

    spool_finish(exchange->body);
    exchange->request->body_size = spool_size(exchange->body);
    exchange->request->body = spool_digest(exchange->body);
    if (exchange->way == WAY_LOCAL ||
        !find_hit(exchange->worker, exchange->config, exchange->request, &hit))
        return false;
    reply(exchange, &hit);
    answer_clear(&hit);
    return true;
}

void exchange_proceed(void *data)
{
    Exchange *exchange = data;

    if ((exchange->body && finish_body(exchange)) || !client_suspend(exchange->client))
        return;
    exchange->is_away = true;
    loop_post(exchange->worker->proxy->loop, on_arrival, g_atomic_rc_box_acquire(exchange));
}

static void on_departure(void *data)
{
    Exchange *exchange = data;

    if (exchange->waiter || exchange->poll_waiter) {
        if (exchange->waiter)
            waiter_cancel(exchange->waiter);
        else
            poll_waiter_cancel(exchange->poll_waiter);
        stop_waiting(exchange);
        exchange_unref(exchange); /* the one that an answer would have taken back */
    }
    exchange_unref(exchange);
}

void exchange_end(void *data)
{
    Exchange *exchange = data;

    exchange->client = NULL;
    if (exchange->is_away)
        loop_post(exchange->worker->proxy->loop, on_departure, exchange);
    else
        exchange_unref(exchange);
}

void exchanges_release_polling(Proxy *proxy)
{
    while (proxy->polling.head) {
        Exchange *exchange = proxy->polling.head->data;
        poll_waiter_cancel(exchange->poll_waiter);
        on_answered(stopping(), exchange);
    }
}
