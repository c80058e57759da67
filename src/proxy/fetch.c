/*
 * A flight from its send to its end: the only place that starts a request to an origin.
 *
 * The answer is read at the origin's pace. Clients get it once it is whole and safely stored, or,
 * if it is large or slow, as it comes, all but its last byte.
 */
#include "proxy/fetch.h"

#include "base/counters.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "policy/redaction.h"
#include "proxy/fault.h"
#include "sys/clock.h"

enum {
    STREAM_AFTER_BYTES = 256 * 1024,
    STREAM_AFTER_MILLIS = 50,
    /* A little more than conditions see, since gzip can make a body longer. */
    OPENING_BYTES = CONDITION_BODY_LIMIT + 4096,
    /* How many times `timeout` a body that no one reads may take. */
    UNREAD_TIMEOUTS = 10,
};

/* Errors are where origins repeat the keys that they were sent, and TRACE asks them to. */
static bool needs_masking(const Fetch *fetch)
{
    const Reception *reception = &fetch->reception;

    if (reception->secrets->len == 0)
        return false;
    if (fetch->is_refusal || strcmp(fetch->forward.method, "TRACE") == 0)
        return true;
    /* A success too large to be masked is a download. */
    return !reception->copy.is_data && reception->status != 206 &&
           (reception->status >= 300 || spool_size(reception->body) <= MASKED_BODY_LIMIT);
}

static void observe(Fetch *fetch)
{
    Reception *reception = &fetch->reception;

    if (fetch->is_observed)
        return;
    fetch->is_observed = true;
    Rebuke rebuke = reception_rebuke(reception);
    if (!fetch->is_refusal || rebuke == REBUKE_HALT)
        fetch->is_refusal =
            ticket_observe(fetch->ticket, reception->status, &reception->fields, rebuke);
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
    fetch->is_storable = fetch_decide_storing(fetch, &provisional) != STORING_SKIP;
    if (!fetch->is_storable)
        flight_close(fetch->flight);
    flight_visit(fetch->flight, fetch_offer);
}

static void on_head(void *data, const Head *head)
{
    Fetch *fetch = data;

    reception_take_head(&fetch->reception, head);
    if (!request_is_safe(fetch->flight->errand.request))
        fetch_invalidate(fetch);
    if (!reception_rebuke_needs_body(&fetch->reception))
        observe(fetch);
    else if (head->status == 429) /* the hold cannot wait for a body that may bring a halt too */
        fetch->is_refusal = ticket_observe(fetch->ticket, 429, &head->fields, REBUKE_NONE);
    if (!reception_needs_body(&fetch->reception))
        timer_after(&fetch->stream, span_millis(STREAM_AFTER_MILLIS));
    timer_after(&fetch->overrun, fetch_settings(fetch)->timeout);
}

static bool is_of_use(const Fetch *fetch)
{
    const Reception *reception = &fetch->reception;

    if (fetch->flight->waiters.head || spool_is_shared(reception->body))
        return true;
    return (fetch->is_storable || !fetch->is_streaming) && fetch_may_store(fetch) &&
           moment_age(reception->sent, clock_moment()).us / UNREAD_TIMEOUTS <
               fetch_settings(fetch)->timeout.us;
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
    if (fetch->is_streaming || size <= MASKED_BODY_LIMIT)
        return true;
    start_streaming(fetch);
    return fetch->is_streaming ||
           error_set(error, ERROR_TOO_LARGE, "an error's body may have 16 MiB at most");
}

void fetch_settle(void *data)
{
    Fetch *fetch = data;
    Flight *flight = fetch->flight;

    if (--fetch->owed > 0 || flight->dispatch->closing)
        return;
    if (!fetch->failure)
        spool_finish(fetch->reception.body);
    flight_close(flight);
    flight_visit(flight, fetch_deliver);
    flight_free(flight);
}

static void log_outcome(const Fetch *fetch, const char *outcome)
{
    const Flight *flight = fetch->flight;
    const Errand *errand = &flight->errand;
    g_autofree char *url = redaction_url(&errand->request->url, fetch_settings(fetch));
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
    log_outcome(fetch, fetch_store(fetch));
}

static void take_fault(Fetch *fetch, const TransferResult *result)
{
    const Errand *errand = &fetch->flight->errand;
    g_autoptr(GPtrArray) secrets = redaction_credentials(errand->request, errand->lookup.route);

    counter_add(COUNTER_ORIGIN_FAULTS);
    flight_close(fetch->flight); /* a reader who sees the break may ask again at once */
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
    /* A refusal is one even if its head was cut off or malformed. */
    if (!fetch->reception.status && result->head->status == 429)
        ticket_observe(fetch->ticket, 429, &result->head->fields, REBUKE_NONE);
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
    /* Were its end not on record, a crash would make the gate take the request for lost. */
    keeper_when_recorded(fetch->flight->dispatch->keeper, !fetch_settings(fetch)->metered,
                         fetch_settle, fetch);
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
        .silence = fetch_settings(fetch)->timeout,
        .upload_extends = !fetch_settings(fetch)->metered,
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
