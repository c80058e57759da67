/* What the gates say: forecasts, their causes in words, and each gate's state. */
#include "policy/gate/gates_private.h"

#include "base/units.h"

static const Turn unrecorded = {TURN_UNRECORDED, {1000000}};

static const char *name_of(const Gate *gate)
{
    return gate->host ? gate->host : gate->api->name;
}

static Verdict judge(Gates *gates, Gate *gate, const Waiter *waiter)
{
    if (gates->outbox.blocked || !gates_have_room(gates, gate))
        return (Verdict){.turn = unrecorded};
    return queue_forecast(&gate->queue, gate_usage(gates, gate), waiter, &gates->now);
}

static Verdict judge_request(Gates *gates, const Request *request, Gate **gate)
{
    Waiter waiter = {gates_applicant(gates, request), .serial = UINT64_MAX};

    *gate = gates_get(gates, request->url.origin.host, request->url.origin.port);
    return judge(gates, *gate, &waiter);
}

Turn gates_forecast(Gates *gates, const Request *request)
{
    Gate *gate;
    Turn turn = judge_request(gates, request, &gate).turn;

    if (turn.wait.us > 0)
        gates_mark_time(gates);
    return turn;
}

Turn gates_forecast_pass(Gates *gates, Pass *pass)
{
    Span wait = mono_since(pass->start, gates->now.mono);

    if (pass->state == PASS_QUEUED)
        return judge(gates, pass->gate, &pass->waiter).turn;
    return wait.us > 0 ? (Turn){TURN_BUSY, wait} : (Turn){TURN_NOW, SPAN_ZERO};
}

static void explain_hold(GString *text, const char *name, const Hold *hold)
{
    static const char *const causes[HOLD_KIND_COUNT] = {
        [HOLD_REFUSAL] = "is held because the origin refused a request (Retry-After, or else "
                         "`backoff`, says for how long)",
        [HOLD_EXHAUSTED] = "is held because the origin's rate-limit headers say that no calls are "
                           "left",
        [HOLD_MANUAL] = "is held by `weir hold`",
        [HOLD_HALT] = "is halted because an answer met a `halt` condition",
        [HOLD_PAUSE] = "is pausing because the host could not be reached a moment ago",
    };

    g_string_append(text, causes[hold->kind]);
    if (hold->kind != HOLD_PAUSE)
        g_string_append_printf(text, "; `weir release %s` lifts that", name);
}

static void explain_limit(GString *text, const Limit *limit)
{
    g_autofree char *setting = limit_describe(limit);
    const char *state = limit->kind == LIMIT_CONCURRENCY ? "has reached" : "is waiting out";

    g_string_append_printf(text, "%s `%s`", limit_is_quota(limit) ? "has used up" : state, setting);
    if (limit->rule)
        g_string_append_printf(text, " of rule %s", limit->rule->name);
    if (limit->foreign)
        g_string_append(text, ", which another instance sets");
}

static void explain_verdict(GString *text, const Gates *gates, const Gate *gate, Verdict verdict)
{
    if (verdict.hold)
        explain_hold(text, name_of(gate), verdict.hold);
    else if (verdict.limit)
        explain_limit(text, verdict.limit);
    else if (verdict.damage)
        g_string_append_printf(text,
                               "counts its limits as used up because the ledger was "
                               "damaged; `weir release %s` lifts that",
                               name_of(gate));
    else
        g_string_append(text, "is open");
    if (verdict.ahead > 0)
        g_string_append_printf(text, ", with %" G_GINT64_FORMAT " more in its queue",
                               verdict.ahead);
    if (verdict.turn.wait.us > 0 && !gates->clock_trusted &&
        mono_before(gates->now.mono, gate->usage->doubted_until))
        g_string_append(text, "; time spent switched off or asleep is not counted, because the "
                              "clock was not synchronised (`clock = trusted` counts it)");
}

char *gates_explain(Gates *gates, const Request *request)
{
    Gate *gate;
    Verdict verdict = judge_request(gates, request, &gate);

    if (gates->outbox.blocked)
        return g_strdup_printf("no send can be recorded, so none is made: %s",
                               gates_trouble(gates));
    if (verdict.turn.kind == TURN_UNRECORDED)
        return g_strdup_printf("there are too many gates: %d hosts are waiting out their limits "
                               "(a shorter `interval` frees them sooner)",
                               GATES_HOSTS_MAX);

    GString *text = g_string_new(NULL);
    g_string_printf(text, "the gate of %s ", name_of(gate));
    explain_verdict(text, gates, gate, verdict);
    return g_string_free(text, FALSE);
}

static void quota_report_clear(gpointer data)
{
    QuotaReport *quota = data;

    g_free(quota->text);
    g_free(quota->rule);
}

static void gate_report_free(gpointer data)
{
    GateReport *report = data;

    g_free(report->name);
    g_array_unref(report->quotas);
    g_array_unref(report->holds);
    g_free(report);
}

static void report_meter(GateReport *report, Meter *meter, MonoTime now)
{
    const Limit *limit = &meter->limit;

    if (limit_is_quota(limit)) {
        int64_t used = meter_used(meter, now);
        QuotaReport quota = {
            g_strdup(limit->text), limit->rule ? g_strdup(limit->rule->name) : NULL,
            MIN(used, limit->count), limit->count, mono_since(meter_next_return(meter, now), now)};

        g_array_append_val(report->quotas, quota);
    } else if (!limit->rule && limit->kind == LIMIT_INTERVAL) {
        report->interval = span_max(report->interval, limit->span);
    } else if (!limit->rule) {
        report->concurrency = (unsigned)limit->count; /* a stricter one comes later */
        report->in_flight = (unsigned)meter->busy;
    }
}

static void report_holds(GateReport *report, const Usage *usage, MonoTime now)
{
    HoldReport damage = {"damaged ledger", mono_since(usage->damaged_until, now), false};

    if (damage.left.us > 0)
        g_array_append_val(report->holds, damage);
    for (guint i = 0; i < usage->holds->len; i++) {
        const Hold *hold = &g_array_index(usage->holds, Hold, i);
        HoldReport added = {hold_cause(hold->kind), mono_since(hold_end(hold), now),
                            !digest_is_zero(hold->whom)};
        guint j = 0;

        if (span_is_forever(added.left))
            added.left = SPAN_FOREVER;
        while (j < report->holds->len &&
               g_array_index(report->holds, HoldReport, j).cause != added.cause)
            j++;
        /* One line for each cause, with the longest. */
        if (j == report->holds->len && added.left.us > 0)
            g_array_append_val(report->holds, added);
        else if (j < report->holds->len &&
                 g_array_index(report->holds, HoldReport, j).left.us < added.left.us)
            g_array_index(report->holds, HoldReport, j) = added;
    }
}

static GateReport *report_gate(Gates *gates, Gate *gate)
{
    static const Origin nowhere;
    Usage *usage = gate_usage(gates, gate);
    Waiter anyone = {{gate->api->routes->len - 1, .origin = &nowhere}, .serial = UINT64_MAX};
    GateReport *report = g_new(GateReport, 1);

    *report = (GateReport){g_strdup(name_of(gate)),
                           !gate->host,
                           judge(gates, gate, &anyone).turn,
                           .queued = gate->queue.length,
                           .quotas = g_array_new(FALSE, FALSE, sizeof(QuotaReport)),
                           .holds = g_array_new(FALSE, FALSE, sizeof(HoldReport))};
    g_array_set_clear_func(report->quotas, quota_report_clear);
    for (guint i = 0; i < usage->meters->len; i++)
        report_meter(report, usage->meters->pdata[i], gates->now.mono);
    report_holds(report, usage, gates->now.mono);
    return report;
}

static bool report_is_idle(const GateReport *report)
{
    for (guint i = 0; i < report->quotas->len; i++)
        if (g_array_index(report->quotas, QuotaReport, i).used > 0)
            return false;
    return (report->turn.kind == TURN_NOW || report->turn.kind == TURN_UNRECORDED) &&
           report->queued + report->in_flight + report->holds->len == 0;
}

static int compare_reports(gconstpointer a, gconstpointer b)
{
    const GateReport *first = *(GateReport *const *)a, *second = *(GateReport *const *)b;

    if (first->is_api != second->is_api)
        return second->is_api - first->is_api;
    return strcmp(first->name, second->name);
}

static void report_unless_idle(Gates *gates, Gate *gate, GPtrArray *reports)
{
    GateReport *report = report_gate(gates, gate);

    if (report_is_idle(report))
        gate_report_free(report);
    else
        g_ptr_array_add(reports, report);
}

/* A host that has a history may have no Gate at present, and is not given one to keep. */
static void report_hosts(Gates *gates, GPtrArray *reports)
{
    g_autoptr(GList) present = g_hash_table_get_values(gates->by_host);
    GHashTableIter sites;
    char *host;

    for (const GList *link = present; link; link = link->next)
        report_unless_idle(gates, link->data, reports);
    g_hash_table_iter_init(&sites, gates->history->sites);
    while (g_hash_table_iter_next(&sites, (gpointer *)&host, NULL)) {
        Gate gate = {rulebook_api_of(gates->rulebook, host, 0), .host = host};

        if (!gate.api->name && !g_hash_table_contains(gates->by_host, host)) {
            report_unless_idle(gates, &gate, reports);
            usage_free(gate.usage);
        }
    }

    /* After damage, even a host that has no history is shut. */
    Gate unseen = {rulebook_api_of(gates->rulebook, "", 0), .host = (char[]){"*"}};
    report_unless_idle(gates, &unseen, reports);
    usage_free(unseen.usage);
}

GPtrArray *gates_report(Gates *gates)
{
    const GPtrArray *apis = rulebook_apis(gates->rulebook);
    GPtrArray *reports = g_ptr_array_new_with_free_func(gate_report_free);

    for (guint i = 0; i < apis->len; i++) {
        const Origin *origin =
            &((const Url *)((const Api *)apis->pdata[i])->urls->pdata[0])->origin;

        g_ptr_array_add(reports, report_gate(gates, gates_get(gates, origin->host, origin->port)));
    }
    report_hosts(gates, reports);
    g_ptr_array_sort(reports, compare_reports);
    return reports;
}
