/* A request's way through its gate: queued, claimed, confirmed, gone and ended. */
#include "policy/gate/gates_private.h"

#include "policy/key.h"
#include "policy/redaction.h"

enum { SHOWN_URL_MAX = 512 };

G_STATIC_ASSERT(G_STRUCT_OFFSET(Pass, waiter) == 0);

Applicant gates_applicant(const Gates *gates, const Request *request)
{
    const Route *route = rulebook_route(gates->rulebook, &request->url);
    Applicant applicant = {.origin = &request->url.origin,
                           .url = key_of_url(&gates->secret, &request->url, route),
                           .credentials = key_of(&gates->secret, request, route).credentials};

    g_ptr_array_find(route->api->routes, route, &applicant.lane);
    return applicant;
}

static void join_queue(Gates *gates, Pass *pass)
{
    pass->state = PASS_QUEUED;
    queue_add(&pass->gate->queue, gate_usage(gates, pass->gate), &pass->waiter, gates->now.mono);
    gate_wake(gates, pass->gate);
}

void gates_place(Gates *gates, Pass *pass)
{
    const Origin *origin = &pass->request->url.origin;

    pass->gate = gates_get(gates, origin->host, origin->port);
    pass->waiter.applicant = gates_applicant(gates, pass->request);
    join_queue(gates, pass);
}

void gates_enqueue(Gates *gates, Pass *pass, const Request *request, bool background)
{
    *pass = (Pass){.waiter = {.background = background, .serial = ++gates->serial},
                   .request = request,
                   .claim_link.data = pass};
    gates->waiting++;
    gates_place(gates, pass);
}

void gates_promote(Gates *gates, Pass *pass)
{
    if (pass->state == PASS_QUEUED)
        queue_remove(&pass->gate->queue, &pass->waiter);
    pass->waiter.background = false;
    if (pass->state == PASS_QUEUED)
        join_queue(gates, pass);
}

static char *describe(const Request *request, const Route *route)
{
    g_autofree char *url = redaction_url(&request->url, &route->settings);

    return g_strdup_printf("%s %.*s", request->method, SHOWN_URL_MAX, url);
}

/* A lone instance need not write down a send that no limit will look back on. */
static void claim(Gates *gates, Pass *pass, MonoTime start)
{
    Gate *gate = pass->gate;
    const Applicant *applicant = &pass->waiter.applicant;
    const Lane *lane = &gate->usage->lanes[applicant->lane];
    bool listed = lane->metered || gates->setup.shared;
    g_autofree char *text = listed ? describe(pass->request, lane->route) : NULL;
    Record record = {RECORD_SEND,
                     applicant->origin->host,
                     limit_match_of(lane->route->rule),
                     text,
                     applicant->origin->port,
                     .id = (gates->setup.run + (++gates->serial << 1)) | 1,
                     .instance = gates->setup.instance,
                     .digest = applicant->url,
                     .stamp = stamp_at(&gates->now, start),
                     .span = lane->route->settings.timeout,
                     .code = gate->line.passed_over};

    gate->line.passed_over = false;
    line_forget(&gate->line, gate->usage, applicant);
    queue_remove(&gate->queue, &pass->waiter);
    g_queue_push_tail_link(&gate->claims, &pass->claim_link);
    pass->state = listed ? PASS_CLAIMED : PASS_CONFIRMED;
    pass->send = record.id;
    pass->page = gates->outbox.serial + 1;
    pass->start = start;
    pass->deadline = mono_add(start, record.span);
    pass->backoff = lane->route->settings.backoff;
    gates_record(gates, &record, listed);

    Send *send = history_send(gates->history, record.id);
    send->in_hand = true;
    send->unlisted = !listed;
}

static void drop_claim(Gates *gates, Pass *pass)
{
    const Send *send = history_send(gates->history, pass->send);
    Record record = send_record(send, RECORD_WITHDRAW);

    g_queue_unlink(&pass->gate->claims, &pass->claim_link);
    gates_record(gates, &record, !send->unlisted);
}

static void withdraw(Gates *gates, Pass *pass)
{
    drop_claim(gates, pass);
    join_queue(gates, pass);
    gates_note_delay(gates, pass);
}

void gate_withdraw_claims(Gates *gates, Gate *gate)
{
    while (gate->claims.head)
        withdraw(gates, gate->claims.head->data);
}

static void write_want(Gates *gates, const Gate *gate, const Applicant *applicant, bool wanted)
{
    const Route *route = gate->api->routes->pdata[applicant->lane];

    gates_write(gates, &(Record){RECORD_WANT, applicant->origin->host, limit_match_of(route->rule),
                                 .port = applicant->origin->port, .instance = gates->setup.instance,
                                 .digest = applicant->url, .count = wanted});
}

static void leave_queue(Gates *gates, Gate *gate, Waiter *waiter)
{
    const Usage *usage = gate_usage(gates, gate);

    queue_remove(&gate->queue, waiter);
    if (line_has_asked(&gate->line, usage, &waiter->applicant) &&
        !queue_has_alike(&gate->queue, usage, &waiter->applicant)) {
        line_forget(&gate->line, usage, &waiter->applicant);
        write_want(gates, gate, &waiter->applicant, false);
    }
}

void gates_cancel(Gates *gates, Pass *pass)
{
    if (pass->state == PASS_QUEUED)
        leave_queue(gates, pass->gate, &pass->waiter);
    else
        drop_claim(gates, pass);
    if (pass->gate->queue.length == 0 && pass->gate->claims.length == 0)
        gate_unschedule(gates, pass->gate);
    gates_forget_delay(gates, pass);
    gates->waiting--;
}

static void count_claim(Gates *gates, const Pass *pass, int change)
{
    const Applicant *applicant = &pass->waiter.applicant;
    Usage *usage = pass->gate->usage;

    usage_count_busy(usage, limit_match_of(usage->lanes[applicant->lane].route->rule),
                     applicant->url, change, gates->now.mono);
}

/* Of two claims on one slot, the one that is earlier in the ledger stands. */
static void recheck_claims(Gates *gates, Gate *gate)
{
    MonoTime now = gates->now.mono;

    gate->contested = false;
    for (const GList *link = gate->claims.head; link; link = link->next)
        if (((Pass *)link->data)->state == PASS_CLAIMED)
            count_claim(gates, link->data, -1);
    for (GList *link = gate->claims.head, *next; link; link = next) {
        Pass *pass = link->data;

        next = link->next;
        if (pass->state != PASS_CLAIMED)
            continue;

        MonoTime at = usage_free_at(gate->usage, &pass->waiter.applicant, now);
        count_claim(gates, pass, 1);
        if (mono_before(mono_add(now, GATES_LEAD_MOST), at))
            withdraw(gates, pass);
        else
            pass->start = mono_max(pass->start, at);
    }
}

/* Returns a claim that may go now, or else brings `wake` forward to the next that will. */
static Pass *review_claims(Gates *gates, Gate *gate, MonoTime *wake)
{
    MonoTime now = gates->now.mono;

    if (gate->contested)
        recheck_claims(gates, gate);
    for (GList *link = gate->claims.head, *next; link; link = next) {
        Pass *pass = link->data;
        const Hold *hold = usage_hold(gate->usage, &pass->waiter.applicant, now);

        next = link->next;
        if (pass->page <= gates->outbox.recorded)
            pass->state = PASS_CONFIRMED;
        if ((hold && mono_before(pass->start, hold_end(hold))) ||
            !mono_before(now, pass->deadline)) {
            withdraw(gates, pass);
        } else if (pass->state == PASS_CLAIMED) {
            if (!gate->awaiting)
                g_ptr_array_add(gates->awaiting, gate);
            gate->awaiting = true;
        } else if (mono_before(now, pass->start)) {
            *wake = mono_min(*wake, pass->start);
        } else {
            return pass;
        }
    }
    return NULL;
}

/* Tells the other instances what is next to go here. */
static void ask_for_turns(Gates *gates, Gate *gate, MonoTime *wake)
{
    if (!gates->setup.shared || gate->queue.length == 0)
        return;

    g_autoptr(GPtrArray) next = g_ptr_array_new();
    queue_list_next(&gate->queue, gate->usage, gates->now.mono, next);
    for (guint i = 0; i < next->len; i++) {
        const Applicant *applicant = &((const Waiter *)next->pdata[i])->applicant;

        if (line_ask(&gate->line, gate->usage, applicant, gates->now.mono))
            write_want(gates, gate, applicant, true);
    }
    *wake = mono_min(*wake, mono_add(gates->now.mono, LINE_ASK_EVERY));
}

/* Claims a slot for all that can have one. Returns whether any did, else when to look again. */
static bool make_claims(Gates *gates, Gate *gate, MonoTime *wake)
{
    Span lead = gates_lead(gates);
    MonoTime now = gates->now.mono, horizon = mono_add(now, lead);
    Pick pick = queue_pick(&gate->queue, gate->usage, now, horizon);

    if (!pick.waiter) {
        gate->line.yielding = false;
        *wake = mono_min(*wake, (MonoTime){pick.at.us - lead.us});
        return false;
    }

    MonoTime turn = line_turn(&gate->line, gate->usage, gates->setup.instance, now, horizon);
    if (mono_before(now, turn)) {

        *wake = mono_min(*wake, turn);
        return false;
    }
    if (!gates_have_room(gates, gate)) {
        gate_announce_delay(gates, gate);
        *wake = mono_min(*wake, mono_add(now, span_seconds(1)));
        return false;
    }
    for (; pick.waiter; pick = queue_pick(&gate->queue, gate->usage, now, horizon))
        claim(gates, (Pass *)pick.waiter, pick.at);
    return true;
}

Pass *gate_tend(Gates *gates, Gate *gate)
{
    MonoTime wake = MONO_NEVER;

    gate_usage(gates, gate);
    if (!gates->outbox.blocked) {
        do {
            Pass *pass = review_claims(gates, gate, &wake);

            if (pass)
                return pass;
        } while (make_claims(gates, gate, &wake));
        ask_for_turns(gates, gate, &wake);
    }
    gate_sleep(gates, gate, wake);
    return NULL;
}

Record gates_lost_record(const Gates *gates, const Send *send, MonoTime lost_sight)
{
    Record record = send_record(send, RECORD_END);

    record.stamp = stamp_at(&gates->now, mono_add(lost_sight, elapsed_padded(send->timeout)));
    record.date =
        elapsed_believes(gates->now.error, gates->clock_trusted) ? DATE_ABSENT : DATE_UNKNOWN;
    record.count = 1;
    record.code = ENDING_LOST;
    return record;
}

void gates_end(Gates *gates, Pass *pass, Ending ending)
{
    const Send *send = history_send(gates->history, pass->send);
    MonoTime now = gates->now.mono;
    Record record = gates_lost_record(gates, send, now);

    if (ending != ENDING_LOST) {
        record.stamp = stamp_at(&gates->now, now);
        record.date =
            pass->date.us ? wall_add(pass->date, mono_since(now, pass->dated)) : DATE_ABSENT;
        record.count = ending == ENDING_ANSWERED;
        record.code = (int)ending;
        record.detail = pass->status;
    }
    gates_record(gates, &record, !send->unlisted);
    if (ending == ENDING_UNSENT)
        gates_pause(gates, &pass->request->url.origin);
}
