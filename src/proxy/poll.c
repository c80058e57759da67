#include "proxy/poll.h"

#include "base/log.h"
#include "policy/redaction.h"
#include "proxy/evidence.h"
#include "proxy/poll_result.h"
#include "sys/clock.h"

/* Before trying again when weir itself could not send. */
#define BLOCKED_PAUSE span_seconds(5)

static const Rulebook *rulebook_of(const Poll *poll)
{
    return dispatch_config(poll->host->dispatch)->rulebook;
}

const Route *poll_route(const Poll *poll)
{
    return rulebook_route(rulebook_of(poll), &poll->request->url);
}

static const Request *current_request(const Poll *poll)
{
    return poll->job ? poll->job : poll->request;
}

/* The ID unseals everything, so it is written only where that uncovers no body and no secret. */
static bool may_show_id(const Poll *poll)
{
    return !poll_state_is_final(poll->record.state) && poll->body == NULL &&
           !poll_has_secret(rulebook_of(poll), poll->request, poll->job);
}

/* An unsafe request may be sent after a restart only if its parcel shows that it never left. */
static bool needs_parcel(const Poll *poll)
{
    return poll->job == NULL && (request_is_safe(poll->request) ? poll->request->body_size > 0
                                                                : poll->record.tries == 0);
}

void poll_save(Poll *poll)
{
    PollRecord *record = &poll->record;

    if (record->sealed == NULL)
        record->sealed = poll_seal_requests(record->id, poll->request, poll->job);
    record->shows_id = poll->request != NULL && may_show_id(poll);
    if (!poll->saved && !poll_state_is_final(record->state) && needs_parcel(poll))
        polls_put_body(poll->host->store, record->number, record->id, poll->body);
    polls_save(poll->host->store, record);
    poll->saved = true;
}

static void drop_body(Poll *poll)
{
    g_clear_pointer(&poll->body, spool_unref);
    if (poll->saved)
        polls_drop_body(poll->host->store, poll->record.number);
}

static void start_keeping(Poll *poll)
{
    timer_after(&poll->timer, poll_pause_left(POLL_KEEPING, poll->record.changed, clock_moment()));
}

void poll_keep(Poll *poll)
{
    poll_save_result(poll);
    poll_save(poll);
    start_keeping(poll);
}

/* Takes over the result and the error. The poll may be gone afterwards. */
static void finish(Poll *poll, PollState state, Answer *result, char *error)
{
    PollRecord *record = &poll->record;

    g_clear_pointer(&poll->fetch, waiter_cancel);
    timer_stop(&poll->timer);
    drop_body(poll);
    poll_set_result(poll, result);
    record->state = state;
    record->asking = false;
    record->changed = clock_moment();
    record->error = error;
    if (state == POLL_FAILED && (record->tries > 1 || record->announced))
        log_line("poll %" G_GUINT64_FORMAT " of %s failed: %s", record->number, record->url, error);
    poll->host->finished(poll);
}

static void fail(Poll *poll, Answer *problem)
{
    finish(poll, POLL_FAILED, problem, answer_detail(problem));
}

static void fail_at_limit(Poll *poll)
{
    fail(poll, answer_problem(PROBLEM_POLL_LIMIT,
                              "The job was not finished after %u requests. Raise \"poll-limit\" or "
                              "\"poll-every\" to wait longer.",
                              poll->record.tries));
}

void poll_cancel(Poll *poll)
{
    Answer *problem = answer_problem(
        PROBLEM_POLL_CANCELLED, "The poll was cancelled. Repeat the request to start another.");

    finish(poll, POLL_CANCELLED, problem, answer_detail(problem));
}

static void pause_for(Poll *poll, Span pause)
{
    poll->record.changed = clock_moment();
    poll->record.pause = pause;
    poll_save(poll);
    timer_after(&poll->timer, pause);
}

static void on_sending(void *data)
{
    Poll *poll = data;

    poll->record.tries++;
    poll->record.asking = true;
    poll->record.pause = poll_route(poll)->settings.poll_every;
    poll->record.changed = clock_moment();
    if (!request_is_safe(current_request(poll)))
        drop_body(poll);
    poll_save(poll);
}

static bool is_blockage(Problem problem)
{
    return problem == PROBLEM_GATE_SHUT || problem == PROBLEM_UNAVAILABLE ||
           problem == PROBLEM_OVERLOADED;
}

static bool is_network_fault(const Answer *answer)
{
    return evidence_of_no_contact(answer) || answer->problem == PROBLEM_TIMEOUT ||
           answer->problem == PROBLEM_INCOMPLETE;
}

/* A job that the origin has taken on, and may have charged for, is not given up for a glitch. */
static void take_problem(Poll *poll, Answer *taken, bool was_sent)
{
    g_autoptr(Answer) problem = taken;
    const PollRecord *record = &poll->record;
    const Settings *settings = &poll_route(poll)->settings;
    bool under_way = record->state == POLL_RETRYING;

    if (is_blockage(problem->problem) && !was_sent && (under_way || record->announced))
        pause_for(poll, span_max(settings->poll_every, BLOCKED_PAUSE));
    else if (is_network_fault(problem) && under_way && record->tries < settings->poll_limit &&
             ++poll->faults < settings->poll_limit)
        pause_for(poll, settings->poll_every);
    else
        fail(poll, g_steal_pointer(&problem));
}

static PollStep judge(const Poll *poll, const Answer *answer)
{
    const Route *route = poll_route(poll);
    g_autoptr(GBytes) body = NULL;
    Evidence evidence = evidence_for_polling(answer->entry, &route->settings, &body);
    PollTry try = {current_request(poll), poll->record.tries, &evidence, answer->is_refusal,
                   clock_wall()};

    return poll_step(rulebook_of(poll), route, &try);
}

static char *describe_unexpected(const Answer *answer)
{
    return g_strdup_printf(answer->is_refusal ? "The origin refused the request, with status %d."
                                              : "The origin answered with status %d, which is not "
                                                "what poll-while or poll-until looks for.",
                           answer->entry->copy.status);
}

static void take_answer(Poll *poll, Answer *taken)
{
    g_autoptr(Answer) answer = taken;
    PollStep step = judge(poll, answer);

    poll->faults = 0;
    if (step.job != NULL) {
        poll->job = step.job;
        g_clear_pointer(&poll->record.sealed, g_bytes_unref);
    }
    switch (step.kind) {
    case STEP_AGAIN:
        poll->record.state = POLL_RETRYING;
        pause_for(poll, step.pause);
        break;
    case STEP_DONE:
        if (poll->job != NULL)
            poll_cache_result(poll, answer->entry);
        finish(poll, POLL_DONE, g_steal_pointer(&answer), NULL);
        break;
    case STEP_UNEXPECTED: {
        char *error = describe_unexpected(answer);

        finish(poll, POLL_FAILED, g_steal_pointer(&answer), error);
        break;
    }
    case STEP_FOREIGN:
        finish(
            poll, POLL_FAILED, g_steal_pointer(&answer),
            g_strdup("The job's Location is outside this API. Add its origin as another \"url\"."));
        break;
    case STEP_EXHAUSTED:
        fail_at_limit(poll);
        break;
    }
}

static void on_answered(Answer *answer, void *data)
{
    Poll *poll = data;
    bool was_sent = poll->record.asking;

    poll->fetch = NULL;
    poll->record.asking = false;
    if (answer->problem != PROBLEM_NONE) {
        if (was_sent && evidence_of_no_contact(answer))
            poll->record.tries--;
        take_problem(poll, answer, was_sent);
        return;
    }
    /* It joined a fetch that had already left. */
    if (!was_sent && answer->source == SOURCE_ORIGIN)
        poll->record.tries++;
    take_answer(poll, answer);
}

static void ask(Poll *poll)
{
    const Order order = {
        .request = current_request(poll),
        .body = poll->body,
        .wait = SPAN_FOREVER,
        .refresh = poll->record.tries > 0,
        .uncached = poll->job != NULL, /* its own route may know nothing of polling */
        .buffered = true,
        .sending = on_sending,
    };

    poll->record.limit = poll_route(poll)->settings.poll_limit;
    if (poll->record.tries >= poll->record.limit)
        fail_at_limit(poll);
    else if (!poll->host->stopped)
        poll->fetch = dispatch_fetch(poll->host->dispatch, &order, on_answered, poll);
}

static void on_timer(void *data)
{
    Poll *poll = data;

    if (poll->request == NULL || poll_state_is_final(poll->record.state))
        poll->host->expired(poll);
    else
        ask(poll);
}

static Poll *poll_new(PollHost *host, PollRecord record)
{
    Poll *poll = g_new0(Poll, 1);

    poll->host = host;
    poll->record = record;
    poll->timer = timer_new(dispatch_loop(host->dispatch), on_timer, poll);
    return poll;
}

Poll *poll_start(PollHost *host, PollRecord record, const Request *request, Spool *body)
{
    Poll *poll = poll_new(host, record);

    poll->request = request_copy(request);
    poll->body = request->body_size > 0 ? spool_ref(body) : NULL;
    poll->record.method = g_strdup(poll->request->method);
    poll->record.url = redaction_url(&poll->request->url, &poll_route(poll)->settings);
    poll->record.changed = clock_moment();
    ask(poll);
    return poll;
}

Poll *poll_restore(PollHost *host, PollRecord record)
{
    Poll *poll = poll_new(host, record);

    poll->saved = true;
    start_keeping(poll);
    /* The answer may have come at any time until now, so the pause starts here. */
    if (poll->record.asking)
        poll->record.changed = clock_moment();
    poll->record.asking = false;
    return poll;
}

/* After a power cut the parcel may be back although it was dropped, and so proves nothing. */
static bool restore_body(Poll *poll)
{
    const PollRecord *record = &poll->record;

    if (!request_is_safe(poll->request) && record->changed.boot != clock_moment().boot)
        return false;
    poll->body = polls_get_body(poll->host->store, record->number, record->id);
    return poll->body != NULL;
}

static void resume(Poll *poll)
{
    PollRecord *record = &poll->record;
    bool can_go_on =
        needs_parcel(poll) ? restore_body(poll) : request_is_safe(current_request(poll));

    if (!can_go_on) {
        fail(poll, answer_problem(PROBLEM_INCOMPLETE,
                                  "weir stopped before the origin had answered this %s, which may "
                                  "have arrived and so is not sent again. Repeat it to start anew.",
                                  record->method));
    } else {
        timer_after(&poll->timer, poll_pause_left(record->pause, record->changed, clock_moment()));
    }
}

void poll_wake(Poll *poll, Digest id)
{
    if (poll->request != NULL)
        return;
    poll->record.id = id;
    if (poll_unseal_requests(id, poll->record.sealed, &poll->request, &poll->job) &&
        !poll_state_is_final(poll->record.state))
        resume(poll);
}

void poll_stop(Poll *poll)
{
    if (!poll->record.asking)
        g_clear_pointer(&poll->fetch, waiter_cancel);
}

void poll_free(Poll *poll)
{
    g_clear_pointer(&poll->fetch, waiter_cancel);
    timer_stop(&poll->timer);
    g_clear_pointer(&poll->request, request_free);
    g_clear_pointer(&poll->job, request_free);
    g_clear_pointer(&poll->body, spool_unref);
    g_clear_pointer(&poll->result, answer_free);
    poll_record_clear(&poll->record);
    g_free(poll);
}

Span poll_next(const Poll *poll)
{
    if (poll->request == NULL || poll->record.asking)
        return SPAN_ZERO;

    Span pause = poll->fetch ? SPAN_ZERO : mono_since(poll->timer.due, clock_mono());
    Turn turn = poll->fetch ? waiter_forecast(poll->fetch) : (Turn){0};

    return span_max(SPAN_ZERO, span_max(pause, turn.wait));
}
