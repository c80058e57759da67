/*
 * A flight from its send to its end: the only place that starts a request to an origin.
 *
 * The answer is read at the origin's pace. Clients get it once it is whole and safely stored, or,
 * if it is large or slow, as it comes, all but its last byte.
 */
#include "base/counters.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "policy/redaction.h"
#include "proxy/dispatch_private.h"
#include "proxy/fault.h"
#include "proxy/reception.h"
#include "sys/clock.h"

enum {
    STREAM_AFTER_BYTES = 256 * 1024,
    STREAM_AFTER_MILLIS = 50,
    /* A little more than conditions see, since gzip can make a body longer. */
    OPENING_BYTES = CONDITION_BODY_LIMIT + 4096,
    /* For an answer that cannot be streamed because it may have to be masked. */
    ERROR_BODY_LIMIT = 16 << 20,
    /* How many times `timeout` a body that no one reads may take. */
    UNREAD_TIMEOUTS = 10,
};

struct Fetch {
    Flight *flight;
    Forward forward;
    Reception reception;
    Transfer *transfer;
    Ticket *ticket;
    Timer stream;  /* stops waiting for a whole body */
    Timer overrun; /* ends the exchange for the gate while the body still flows */
    bool is_observed, is_refusal;
    bool is_streaming, is_storable;
    Entry *substitute; /* the good copy that a recheck keeps in use */
    Answer *failure;
    unsigned owed; /* by the cache and the ledger, before clients may have all of it */
};

static const Settings *settings_of(const Fetch *fetch)
{
    return &fetch->flight->errand.lookup.route->settings;
}

static bool may_store(const Fetch *fetch)
{
    const Flight *flight = fetch->flight;

    return flight->errand.cached && !flight->is_outdated && !fetch->is_refusal &&
           !fetch->reception.is_interim && strcmp(fetch->forward.method, "HEAD") != 0 &&
           spool_size(fetch->reception.body) <= flight->dispatch->config->max_object;
}

static bool origin_failed(const Fetch *fetch)
{
    int status = fetch->reception.status;

    return fetch->is_refusal || status == 500 || (status >= 502 && status <= 504);
}

/* Errors are where origins repeat the keys that they were sent. */
static bool needs_masking(const Fetch *fetch)
{
    const Reception *reception = &fetch->reception;

    return reception->secrets->len > 0 &&
           (fetch->is_refusal || (!reception->copy.is_data && reception->status != 206));
}

static void invalidate(Fetch *fetch)
{
    Flight *flight = fetch->flight;
    const Errand *errand = &flight->errand;
    g_autoptr(GPtrArray) urls = storing_invalidated(
        errand->request, settings_of(fetch), fetch->reception.status, &fetch->reception.fields);

    for (guint i = 0; i < urls->len; i++) {
        Url url;
        if (url_parse(urls->pdata[i], &url, NULL))
            flights_invalidate(flight->dispatch,
                               key_of_url(errand->lookup.secret, &url,
                                          rulebook_route(errand->config->rulebook, &url)),
                               flight);
    }
}

static void observe(Fetch *fetch)
{
    Reception *reception = &fetch->reception;

    if (fetch->is_observed)
        return;
    fetch->is_observed = true;
    fetch->is_refusal = ticket_observe(fetch->ticket, reception->status, &reception->fields,
                                       reception_rebuke(reception));
    if (fetch->is_refusal)
        counter_add(COUNTER_REFUSALS);
}

static void end_exchange(Fetch *fetch, Ending ending)
{
    if (!fetch->ticket)
        return;
    if (ending == ENDING_ANSWERED)
        observe(fetch);
    ticket_end(g_steal_pointer(&fetch->ticket), ending);
}

static void on_overrun(void *fetch)
{
    end_exchange(fetch, ENDING_ANSWERED);
}

static Answer *answer_for(const Fetch *fetch, const Waiter *waiter)
{
    bool leads = waiter == fetch->flight->leader;
    Answer answer = {
        .source = SOURCE_ORIGIN,
        .entry = fetch->substitute ? entry_ref(fetch->substitute)
                                   : reception_entry(&fetch->reception, leads),
        .is_whole = fetch->forward.is_whole,
        .is_refusal = fetch->is_refusal,
        .length = fetch->reception.length,
        .forwarded = waiter_reason(waiter),
        .forwarded_status = fetch->reception.status,
        .collapsed = !leads,
    };

    return g_memdup2(&answer, sizeof answer);
}

static bool may_have(const Fetch *fetch, Waiter *waiter)
{
    const Flight *flight = fetch->flight;

    if (waiter == flight->leader)
        return true;
    errand_update(&waiter->errand, flight->dispatch);
    return fetch->forward.is_whole && errand_has_key(&waiter->errand, &flight->errand.lookup.key) &&
           storing_may_share(&fetch->reception.copy, &waiter->errand.lookup);
}

static void deliver(Waiter *waiter)
{
    const Fetch *fetch = waiter->flight->fetch;

    if (fetch->failure) {
        waiter_fail(waiter, answer_copy(fetch->failure));
        return;
    }
    if (!may_have(fetch, waiter)) {
        waiter->alone = true;
        waiter_start(waiter);
        return;
    }
    Answer *answer = answer_for(fetch, waiter);
    if (answer->collapsed)
        counter_add(COUNTER_COLLAPSED);
    if (origin_failed(fetch))
        waiter_fail(waiter, answer);
    else
        waiter_answer(waiter, answer);
}

/* A client with a stale copy to fall back on keeps that chance until the body is whole. */
void fetch_offer(Waiter *waiter)
{
    const Fetch *fetch = waiter->flight->fetch;

    if (fetch && fetch->is_streaming && !waiter->buffered &&
        (origin_failed(fetch) || !waiter_has_fallback(waiter)))
        deliver(waiter);
}

static Storing decide_storing(Fetch *fetch, Copy *copy)
{
    const Entry *stored = fetch->reception.stored;

    return may_store(fetch)
               ? storing_decide(fetch->reception.lookup, copy, stored ? &stored->copy : NULL)
               : STORING_SKIP;
}

static void start_streaming(void *data)
{
    Fetch *fetch = data;

    timer_stop(&fetch->stream);
    observe(fetch);
    reception_describe(&fetch->reception);
    if (fetch->is_refusal || needs_masking(fetch))
        return;

    Copy provisional = fetch->reception.copy;
    fetch->is_streaming = true;
    fetch->is_storable = decide_storing(fetch, &provisional) != STORING_SKIP;
    if (!fetch->is_storable)
        flight_close(fetch->flight);
    flight_visit(fetch->flight, fetch_offer);
}

static void on_head(void *data, const Head *head)
{
    Fetch *fetch = data;

    reception_take_head(&fetch->reception, head);
    if (!request_is_safe(fetch->flight->errand.request))
        invalidate(fetch);
    if (!reception_rebuke_needs_body(&fetch->reception))
        observe(fetch);
    if (!reception_needs_body(&fetch->reception))
        timer_after(&fetch->stream, span_millis(STREAM_AFTER_MILLIS));
    timer_after(&fetch->overrun, settings_of(fetch)->timeout);
}

static bool is_of_use(const Fetch *fetch)
{
    const Reception *reception = &fetch->reception;

    if (fetch->flight->waiters.head || spool_is_shared(reception->body))
        return true;
    return (fetch->is_storable || !fetch->is_streaming) && may_store(fetch) &&
           moment_age(reception->sent, clock_moment()).us / UNREAD_TIMEOUTS <
               settings_of(fetch)->timeout.us;
}

static bool on_body(void *data, Text piece, GError **error)
{
    Fetch *fetch = data;
    Reception *reception = &fetch->reception;

    if (reception->confirms)
        return true;
    if (!spool_append(reception->body, piece.data, piece.size, error))
        return false;

    int64_t size = spool_size(reception->body);
    if (size == reception->length)
        return true;
    if (!reception->is_described) {
        if (size >= (reception_needs_body(reception) ? OPENING_BYTES : STREAM_AFTER_BYTES))
            start_streaming(fetch);
        return true;
    }
    if (!is_of_use(fetch))
        return error_set(error, ERROR_INVALID,
                         "no client was left to read a body that would not be stored");
    if (!fetch->is_streaming && size > ERROR_BODY_LIMIT)
        return error_set(error, ERROR_TOO_LARGE, "an error's body may have 16 MiB at most");
    return true;
}

static void settle_debt(void *data)
{
    Fetch *fetch = data;
    Flight *flight = fetch->flight;

    if (--fetch->owed > 0 || flight->dispatch->closing)
        return;
    if (!fetch->failure)
        spool_finish(fetch->reception.body);
    flight_close(flight);
    flight_visit(flight, deliver);
    flight_free(flight);
}

static Entry *entry_for_recheck(const Entry *previous, const Copy *latest)
{
    Copy copy = previous->copy;

    copy.fields = fields_copy(&copy.fields);
    copy.sent = latest->sent;
    copy.delay = latest->delay;
    copy.rechecking_since = latest->rechecking_since;
    return entry_new(copy, previous->body);
}

static void put(Fetch *fetch, Entry *entry)
{
    Flight *flight = fetch->flight;
    bool is_scarce = settings_of(fetch)->metered;
    /* A call that is cheap to make again is not worth a client's wait for the disk. */
    bool waits = is_scarce || flight->lease;

    fetch->owed += waits;
    cache_put(flight->dispatch->cache, fetch->reception.lookup, entry, waits ? settle_debt : NULL,
              fetch);
    counter_add(COUNTER_STORES);
    if (is_scarce)
        flights_notice_copy(flight);
}

/* Returns the outcome, for the log. */
static const char *store(Fetch *fetch)
{
    Reception *reception = &fetch->reception;

    reception->copy.body = reception_digest(reception);
    Storing storing = decide_storing(fetch, &reception->copy);
    if (storing == STORING_SKIP)
        return fetch->is_refusal ? "a refusal" : "not stored";
    if (!reception_is_surely_whole(reception))
        return "not stored: it has no length, so it may have been cut off";

    g_autoptr(Entry) entry = storing == STORING_KEEP
                                 ? reception_entry(reception, false)
                                 : entry_for_recheck(reception->stored, &reception->copy);
    if (storing == STORING_RECHECK && !reception->copy.is_data && entry->copy.is_data)
        fetch->substitute = entry_ref(entry);
    put(fetch, entry);
    return storing == STORING_KEEP ? "stored" : "nothing new, to be rechecked";
}

static void log_outcome(const Fetch *fetch, const char *outcome)
{
    const Flight *flight = fetch->flight;
    const Errand *errand = &flight->errand;
    g_autofree char *url = redaction_url(&errand->request->url, settings_of(fetch));
    const char *reason = flight->reason;

    if (fetch->failure)
        log_line("failed %s %s (%s): %s", fetch->forward.method, url, reason, outcome);
    else
        log_line("sent %s %s (%s): %d in %s, %s", fetch->forward.method, url, reason,
                 fetch->reception.status,
                 units_format_span(span_millis(fetch->reception.delay.us / 1000)).text, outcome);
}

static void take_whole(Fetch *fetch)
{
    Reception *reception = &fetch->reception;

    if (reception->confirms)
        counter_add(COUNTER_REVALIDATIONS);
    else
        spool_close(reception->body);
    reception_describe(reception);
    if (needs_masking(fetch))
        reception_mask(reception);
    log_outcome(fetch, store(fetch));
}

static void take_fault(Fetch *fetch, const TransferResult *result)
{
    const Errand *errand = &fetch->flight->errand;
    g_autoptr(GPtrArray) secrets = redaction_credentials(errand->request, errand->lookup.route);

    counter_add(COUNTER_ORIGIN_FAULTS);
    fetch->is_streaming = false;
    fetch->failure = fault_answer(result, &errand->request->url.origin, secrets);
    if (fetch->reception.body && !fetch->reception.confirms)
        spool_break(fetch->reception.body);

    g_autofree char *detail = answer_detail(fetch->failure);
    log_outcome(fetch, detail);
}

static void on_end(void *data, const TransferResult *result)
{
    Fetch *fetch = data;

    fetch->transfer = NULL;
    timer_stop(&fetch->stream);
    timer_stop(&fetch->overrun);
    end_exchange(fetch, fetch->reception.status ? ENDING_ANSWERED
                        : result->sent          ? ENDING_LOST
                                                : ENDING_UNSENT);
    if (result->sent)
        counter_add(COUNTER_SENDS);
    fetch->owed = 1;
    if (result->fault == FAULT_NONE)
        take_whole(fetch);
    else
        take_fault(fetch, result);
    keeper_when_recorded(fetch->flight->dispatch->keeper, settle_debt, fetch);
}

static ssize_t read_upload(void *data, int64_t offset, void *buffer, size_t capacity)
{
    return spool_read(((Fetch *)data)->flight->errand.body, offset, buffer, capacity);
}

static int64_t upload_size(const Errand *errand)
{
    const Fields *fields = &errand->request->fields;

    if (errand->body)
        return spool_size(errand->body);
    return fields_have(fields, FIELD_CONTENT_LENGTH) || fields_have(fields, FIELD_TRANSFER_ENCODING)
               ? 0
               : -1;
}

void fetch_start(Flight *flight, MonoTime deadline)
{
    static const TransferEvents events = {read_upload, on_head, on_body, on_end};
    Dispatch *dispatch = flight->dispatch;
    const Errand *errand = &flight->errand;
    Entry *stored = errand->found.entry;
    Fetch *fetch = g_new(Fetch, 1);

    *fetch = (Fetch){
        .flight = flight,
        .forward = forward_plan(errand->request, errand->lookup.route,
                                stored ? &stored->copy : NULL, dispatch->via),
        .reception = {.lookup = &errand->lookup,
                      .forward = &fetch->forward,
                      .stored = stored,
                      .sent = clock_moment()},
        .ticket = g_steal_pointer(&flight->ticket),
        .stream = timer_new(dispatch->loop, start_streaming, fetch),
        .overrun = timer_new(dispatch->loop, on_overrun, fetch),
    };
    flight->fetch = fetch;

    Outbound outbound = {
        .to = destination_of(errand->config, &errand->request->url.origin, deadline),
        .method = fetch->forward.method,
        .target = fetch->forward.target,
        .fields = &fetch->forward.fields,
        .body_size = upload_size(errand),
        .silence = settings_of(fetch)->timeout,
        .upload_extends = !settings_of(fetch)->metered,
    };
    fetch->transfer = origin_start(dispatch->origins, &outbound, &events, fetch);
}

void fetch_abort(Fetch *fetch, const char *reason)
{
    if (fetch->transfer)
        transfer_abort(fetch->transfer, reason);
}

void fetch_free(Fetch *fetch)
{
    Spool *body = fetch->reception.body;

    if (body && !fetch->failure && !spool_is_finished(body))
        spool_finish(body);
    reception_clear(&fetch->reception);
    forward_clear(&fetch->forward);
    g_clear_pointer(&fetch->substitute, entry_unref);
    g_clear_pointer(&fetch->failure, answer_free);
    g_free(fetch);
}
