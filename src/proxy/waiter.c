/* One request's way to its answer: a copy, a place on a flight, a stale copy or a refusal. */
#include "base/counters.h"
#include "base/log.h"
#include "base/units.h"
#include "policy/redaction.h"
#include "policy/verdict.h"
#include "proxy/dispatch_private.h"
#include "sys/clock.h"

/* A halted gate has no time to name, and a client that is told none asks again at once. */
enum { HALTED_RETRY_SECONDS = 3600 };

enum { REFUSAL_LINES_PER_SECOND = 10 };

static Reuse reuse_of(const Waiter *waiter)
{
    const Found *found = &waiter->errand.found;

    if (!found->entry || waiter->refresh)
        return (Reuse){.kind = REUSE_NOT};
    return freshness_reuse(&found->entry->copy, &found->freshness, &waiter->errand.lookup,
                           clock_moment());
}

bool waiter_has_fallback(const Waiter *waiter)
{
    return reuse_of(waiter).kind != REUSE_NOT;
}

const char *waiter_reason(const Waiter *waiter)
{
    const Errand *errand = &waiter->errand;

    if (!errand->cached)
        return key_is_cacheable(errand->request, &errand->lookup.route->settings) ? "bypass"
                                                                                  : "method";
    if (errand->found.entry)
        return reuse_of(waiter).ttl.us > 0 ? "request" : "stale";
    return errand->found.other_variants ? "vary-miss" : "uri-miss";
}

void waiter_free(Waiter *waiter)
{
    flight_leave(waiter);
    g_queue_unlink(&waiter->dispatch->waiters, &waiter->link);
    timer_stop(&waiter->timer);
    g_clear_pointer(&waiter->answer, answer_free);
    errand_clear(&waiter->errand);
    g_free(waiter);
}

/* Delivered from the loop, so that no caller's code runs while a flight is being walked. */
void waiter_answer(Waiter *waiter, Answer *answer)
{
    flight_leave(waiter);
    waiter->answer = answer;
    timer_soon(&waiter->timer);
}

static Answer *answer_with_copy(const Waiter *waiter, Reuse reuse)
{
    counter_add(reuse.ttl.us > 0 ? COUNTER_HITS : COUNTER_STALE_HITS);
    return answer_from_cache(waiter->errand.found.entry, reuse.age, reuse.ttl);
}

void waiter_fail(Waiter *waiter, Answer *failure)
{
    Reuse reuse = reuse_of(waiter);

    if (reuse.kind == REUSE_NOT) {
        waiter_answer(waiter, failure);
        return;
    }
    Answer *stale = answer_with_copy(waiter, reuse);
    stale->forwarded = "stale";
    stale->forwarded_status = failure->forwarded_status;
    answer_free(failure);
    waiter_answer(waiter, stale);
}

/* Serves the stale copy, and leaves its flight to go ahead without it. */
static void serve_while_refreshing(Waiter *waiter, Reuse reuse)
{
    waiter->flight->is_refresh = !waiter->dispatch->draining;
    waiter_answer(waiter, answer_with_copy(waiter, reuse));
}

static char *describe_old_copy(const Waiter *waiter)
{
    Span ttl = reuse_of(waiter).ttl;

    if (ttl.us >= 0 || span_is_forever((Span){-ttl.us}))
        return g_strdup("");
    return g_strdup_printf(" weir has a copy that went stale %s ago, which \"stale\" could allow.",
                           units_format_span(span_seconds(-span_floor_seconds(ttl))).text);
}

static void log_refusal(const Waiter *waiter, const char *cause)
{
    Dispatch *dispatch = waiter->dispatch;
    const Errand *errand = &waiter->errand;
    MonoTime now = clock_mono();

    if (now.us >= dispatch->refusal_log.until.us) {
        dispatch->refusal_log.until = mono_add(now, span_seconds(1));
        dispatch->refusal_log.lines = 0;
    }
    if (++dispatch->refusal_log.lines > REFUSAL_LINES_PER_SECOND) {
        dispatch->refusal_log.skipped++;
        return;
    }
    if (dispatch->refusal_log.skipped > 0)
        log_line("turned away %u more, too fast to list", dispatch->refusal_log.skipped);
    dispatch->refusal_log.skipped = 0;

    g_autofree char *url = redaction_url(&errand->request->url, &errand->lookup.route->settings);
    log_line("turned away %s %s: %s", errand->request->method, url, cause);
}

static Answer *refusal_for(const Waiter *waiter, Turn turn)
{
    g_autofree char *cause = keeper_explain(waiter->dispatch->keeper, waiter->errand.request);
    g_autofree char *old_copy = describe_old_copy(waiter);
    int64_t seconds =
        span_is_forever(turn.wait) ? HALTED_RETRY_SECONDS : MAX(span_ceil_seconds(turn.wait), 1);
    Answer *answer;

    log_refusal(waiter, cause);
    if (turn.kind == TURN_UNRECORDED)
        answer = answer_problem(PROBLEM_UNAVAILABLE, "Nothing was sent: %s.%s", cause, old_copy);
    else if (span_is_forever(turn.wait))
        answer = answer_problem(PROBLEM_GATE_SHUT, "Nothing was sent: %s.%s", cause, old_copy);
    else
        answer = answer_problem(PROBLEM_GATE_SHUT,
                                "Nothing was sent: %s. Ask again in %s, or let weir hold the "
                                "request with a longer \"wait\" or a Weir-Wait header.%s",
                                cause, units_format_span(span_seconds(seconds)).text, old_copy);
    if (answer->problem == PROBLEM_GATE_SHUT)
        counter_add(COUNTER_TURNED_AWAY);
    fields_add_printf(&answer->extra, "Retry-After", "%" G_GINT64_FORMAT, seconds);
    return answer;
}

static void turn_away(Waiter *waiter, Turn turn)
{
    Reuse reuse = reuse_of(waiter);

    if (reuse.kind == REUSE_NOT)
        waiter_answer(waiter, refusal_for(waiter, turn));
    else
        serve_while_refreshing(waiter, reuse);
}

static bool is_patient(const Waiter *waiter)
{
    return span_is_forever((Span){waiter->deadline.us});
}

static bool must_go_without(const Waiter *waiter, Turn turn)
{
    Verdict verdict =
        verdict_of(reuse_of(waiter).kind, turn, mono_since(waiter->deadline, clock_mono()));
    FlightState state = waiter->flight->state;

    if (verdict == VERDICT_STALE)
        return true;
    /* Another instance may be fetching this very thing, whatever the gate says. */
    if (state == FLIGHT_LEASING || state == FLIGHT_LOADING)
        return false;
    if (verdict == VERDICT_UNRECORDED)
        return !(waiter->background && is_patient(waiter));
    return verdict == VERDICT_HALTED || verdict == VERDICT_TOO_LATE;
}

/* A client that joins a watch or a refresh will take it ahead of the other background work. */
static Turn turn_of(const Waiter *waiter)
{
    Turn turn = flight_forecast(waiter->flight);

    if (waiter->background || waiter->flight->is_urgent || !waiter->flight->ticket)
        return turn;

    Turn as_client = keeper_forecast(waiter->dispatch->keeper, waiter->errand.request);
    return as_client.wait.us < turn.wait.us ? as_client : turn;
}

void waiter_screen(Waiter *waiter)
{
    if (waiter->dispatch->draining) {
        waiter_fail(waiter,
                    answer_problem(PROBLEM_UNAVAILABLE, "Nothing was sent: weir is stopping."));
        return;
    }
    Turn turn = turn_of(waiter);
    if (must_go_without(waiter, turn))
        turn_away(waiter, turn);
}

static void on_deadline(Waiter *waiter)
{
    Flight *flight = waiter->flight;

    if (!flight || flight->state == FLIGHT_SENT)
        return;

    /* Recording a send, or another instance's fetch, is not waiting at the gate. */
    Turn turn = flight_forecast(flight);
    Span overdue = mono_since(clock_mono(), waiter->deadline);
    bool under_way = turn.kind == TURN_NOW || flight->state != FLIGHT_QUEUED;
    if (under_way && overdue.us < waiter->errand.lookup.route->settings.timeout.us)
        timer_after(&waiter->timer, span_millis(100));
    else
        turn_away(waiter, turn.kind == TURN_NOW ? (Turn){TURN_BUSY, span_seconds(1)} : turn);
}

static void on_timer(void *data)
{
    Waiter *waiter = data;
    Answer *answer = g_steal_pointer(&waiter->answer);
    Answered answered = waiter->answered;
    void *caller = waiter->data;

    if (!answer) {
        on_deadline(waiter);
        return;
    }
    waiter_free(waiter);
    answered(answer, caller);
}

static void go_to_origin(Waiter *waiter, Reuse reuse)
{
    if (!flight_join(waiter)) {
        waiter_fail(waiter,
                    answer_problem(
                        PROBLEM_OVERLOADED,
                        "Nothing was sent: %d fetches are already queued, which is weir's limit.",
                        FLIGHT_LIMIT));
    } else if (reuse.kind == REUSE_WHILE_REFRESHING) {
        serve_while_refreshing(waiter, reuse);
    } else if (waiter->flight->state == FLIGHT_SENT) {
        fetch_offer(waiter);
    } else {
        if (!is_patient(waiter))
            timer_at(&waiter->timer, waiter->deadline);
        waiter_screen(waiter);
        if (waiter->flight)
            flight_keep(waiter);
    }
}

static bool answer_if_usable(Waiter *waiter, Reuse reuse)
{
    if (reuse.kind != REUSE_FRESH && reuse.kind != REUSE_STALE)
        return false;
    waiter_answer(waiter, answer_with_copy(waiter, reuse));
    return true;
}

static void on_found(Found found, void *data)
{
    Waiter *waiter = data;

    waiter->loading = false;
    errand_set_found(&waiter->errand, found);
    if (waiter->cancelled) {
        waiter_free(waiter);
        return;
    }
    Reuse reuse = reuse_of(waiter);
    if (answer_if_usable(waiter, reuse))
        return;
    if (freshness_forbids_fetch(waiter->errand.request))
        waiter_fail(waiter,
                    answer_problem(PROBLEM_NOT_CACHED,
                                   "The request says only-if-cached, and weir has no fresh copy."));
    else
        go_to_origin(waiter, reuse);
}

void waiter_start(Waiter *waiter)
{
    flight_leave(waiter);
    timer_stop(&waiter->timer);
    errand_update(&waiter->errand, waiter->dispatch);
    waiter->loading = true;
    if (waiter->errand.cached)
        cache_load(waiter->dispatch->cache, &waiter->errand.lookup, on_found, waiter);
    else
        on_found((Found){0}, waiter);
}

void waiter_look_again(Waiter *waiter)
{
    Errand *errand = &waiter->errand;

    errand_update(errand, waiter->dispatch);
    if (!errand->cached)
        return;
    Found found = cache_find(waiter->dispatch->cache, &errand->lookup);
    if (found.entry) {
        errand_set_found(errand, found);
        answer_if_usable(waiter, reuse_of(waiter));
    }
}

Waiter *dispatch_fetch(Dispatch *dispatch, const Order *order, Answered answered, void *data)
{
    Waiter *waiter = g_new(Waiter, 1);

    *waiter = (Waiter){
        .link.data = waiter,
        .flight_link.data = waiter,
        .dispatch = dispatch,
        .background = order->background,
        .refresh = order->refresh,
        .buffered = order->buffered,
        .deadline = mono_add(clock_mono(), order->wait),
        .timer = timer_new(dispatch->loop, on_timer, waiter),
        .sending = order->sending,
        .answered = answered,
        .data = data,
    };
    errand_init(&waiter->errand, dispatch, order->request, order->body, !order->uncached);
    g_queue_push_tail_link(&dispatch->waiters, &waiter->link);
    if (dispatch->waiters.length > WAITER_LIMIT)
        waiter_answer(
            waiter, answer_problem(
                        PROBLEM_OVERLOADED,
                        "Nothing was sent: %d requests are already waiting, which is weir's limit.",
                        WAITER_LIMIT));
    else
        waiter_start(waiter);
    return waiter;
}

void waiter_cancel(Waiter *waiter)
{
    if (waiter->loading)
        waiter->cancelled = true;
    else
        waiter_free(waiter);
}

Turn waiter_forecast(Waiter *waiter)
{
    bool queued = waiter->flight && waiter->flight->state != FLIGHT_SENT;

    return queued ? flight_forecast(waiter->flight) : (Turn){TURN_NOW, SPAN_ZERO};
}
