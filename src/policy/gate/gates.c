/* The set of gates: making them, forgetting them, and keeping them true to config and clock. */
#include "policy/gate/gates_private.h"

enum { SWEEP_LEAST = 2048 };

static void gate_free(gpointer data)
{
    Gate *gate = data;

    g_clear_pointer(&gate->usage, usage_free);
    queue_clear(&gate->queue);
    line_clear(&gate->line);
    g_free(gate->host);
    g_free(gate);
}

static GArray *limits_in_force(const Gates *gates, const Api *api, const char *host,
                               GPtrArray *unknown)
{
    GArray *limits = limits_of(api);

    fleet_tighten(gates->fleet, gates->rulebook, api, host, limits, unknown);
    return limits;
}

static Horizon horizon_of(void *data, const char *host, uint16_t port)
{
    const Gates *gates = data;
    g_autoptr(GArray) limits =
        limits_in_force(gates, rulebook_api_of(gates->rulebook, host, port), host, NULL);

    return usage_horizon(limits);
}

Gates *gates_new(const GatesSetup *setup, Rulebook *rulebook, bool clock_trusted,
                 const Reading *now)
{
    Gates *gates = g_new0(Gates, 1);

    gates->setup = *setup;
    gates->rulebook = rulebook_ref(rulebook);
    gates->clock_trusted = clock_trusted;
    gates->secret = digest_key((uint8_t[DIGEST_SECRET_SIZE]){0});
    gates->now = *now;
    gates->history = history_new(horizon_of, gates);
    gates->fleet = fleet_new(setup->instance);
    gates->outbox.blocked = true;
    gates->outbox.last_page = gates->outbox.last_summary = now->mono;
    gates->offset = reading_offset(now);
    gates->next_expiry = MONO_NEVER;
    gates->last_eviction = mono_add(now->mono, span_seconds(-1));
    gates->by_api = g_hash_table_new_full(NULL, NULL, NULL, gate_free);
    gates->by_host = g_hash_table_new_full(history_hash_host, g_str_equal, NULL, gate_free);
    gates->agenda = g_sequence_new(NULL);
    gates->awaiting = g_ptr_array_new();
    gates->noticed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return gates;
}

void gates_free(Gates *gates)
{
    g_hash_table_unref(gates->noticed);
    g_ptr_array_unref(gates->awaiting);
    g_sequence_free(gates->agenda);
    g_hash_table_unref(gates->by_host);
    g_hash_table_unref(gates->by_api);
    page_discard(&gates->outbox.page);
    g_clear_pointer(&gates->outbox.taken, g_bytes_unref);
    g_free(gates->outbox.trouble);
    fleet_free(gates->fleet);
    history_free(gates->history);
    rulebook_unref(gates->rulebook);
    g_free(gates);
}

static Gate *find_gate(const Gates *gates, const Api *api, const char *host)
{
    return api->name ? g_hash_table_lookup(gates->by_api, api)
                     : g_hash_table_lookup(gates->by_host, host);
}

Gate *gates_find(const Gates *gates, const char *host, uint16_t port)
{
    if (g_hash_table_size(gates->by_api) + g_hash_table_size(gates->by_host) == 0)
        return NULL;
    return find_gate(gates, rulebook_api_of(gates->rulebook, host, port), host);
}

static gboolean forget_if_unused(gpointer host G_GNUC_UNUSED, gpointer value, gpointer gates)
{
    Gate *gate = value;

    if (gate->queue.length > 0 || gate->claims.length > 0 || gate->awaiting)
        return FALSE;
    gate_unschedule(gates, gate);
    return TRUE;
}

Gate *gates_get(Gates *gates, const char *host, uint16_t port)
{
    const Api *api = rulebook_api_of(gates->rulebook, host, port);
    Gate *gate = find_gate(gates, api, host);

    if (gate)
        return gate;
    if (g_hash_table_size(gates->by_host) >= MAX(gates->sweep_at, SWEEP_LEAST)) {
        g_hash_table_foreach_remove(gates->by_host, forget_if_unused, gates);
        gates->sweep_at = 2 * g_hash_table_size(gates->by_host);
    }
    gate = g_new0(Gate, 1);
    gate->api = api;
    if (api->name) {
        g_hash_table_insert(gates->by_api, (gpointer)api, gate);
    } else {
        gate->host = g_strdup(host);
        g_hash_table_insert(gates->by_host, gate->host, gate);
    }
    return gate;
}

static void append_value(gpointer key G_GNUC_UNUSED, gpointer value, gpointer array)
{
    g_ptr_array_add(array, value);
}

static GPtrArray *gates_list(const Gates *gates)
{
    GPtrArray *list = g_ptr_array_new();

    g_hash_table_foreach(gates->by_api, append_value, list);
    g_hash_table_foreach(gates->by_host, append_value, list);
    return list;
}

GPtrArray *gate_sites(const Gates *gates, const Gate *gate)
{
    GPtrArray *sites = g_ptr_array_new();

    for (guint i = 0; i < (gate->host ? 1 : gate->api->urls->len); i++) {
        const char *host =
            gate->host ? gate->host : ((Url *)gate->api->urls->pdata[i])->origin.host;
        Site *site = g_hash_table_lookup(gates->history->sites, host);

        if (site && !g_ptr_array_find(sites, site, NULL))
            g_ptr_array_add(sites, site);
    }
    return sites;
}

/* Takes the text. */
static void notice_once(Gates *gates, char *text)
{
    if (g_hash_table_add(gates->noticed, text))
        gates->setup.notice(text);
}

static void notice_disagreements(Gates *gates, const Api *api, const GArray *limits,
                                 const GPtrArray *unknown)
{
    const char *name = api->name ? api->name : "a host that no API claims";

    for (guint i = 0; i < limits->len; i++) {
        const Limit *limit = &g_array_index(limits, Limit, i);
        g_autofree char *setting = limit->foreign ? limit_describe(limit) : NULL;

        if (setting)
            notice_once(gates, g_strdup_printf("instances disagree about %s%s%s: obeying the "
                                               "stricter limit of another, %s",
                                               name, limit->rule ? ", rule " : "",
                                               limit->rule ? limit->rule->name : "", setting));
    }
    for (guint i = 0; i < unknown->len; i++)
        notice_once(gates, g_strdup_printf("instances disagree about %s: another has a limit on "
                                           "match = %s; add that rule here, so that it is obeyed",
                                           name, (const char *)unknown->pdata[i]));
}

Usage *gate_usage(Gates *gates, Gate *gate)
{
    if (gate->usage)
        return gate->usage;

    g_autoptr(GPtrArray) sites = gate_sites(gates, gate), unknown = g_ptr_array_new();
    GArray *limits = limits_in_force(gates, gate->api, gate->host, unknown);

    notice_disagreements(gates, gate->api, limits, unknown);
    for (guint i = 0; i < limits->len; i++)
        gates->calendars = gates->calendars || limit_is_calendar(&g_array_index(limits, Limit, i));
    gate->usage = usage_new(gates->rulebook, gate->api, limits, gates->history, sites, &gates->now);
    return gate->usage;
}

/* An API's history stays, in case its limits are tightened. */
static bool belongs_to_api(void *data, const Site *site)
{
    const Gates *gates = data;

    for (guint i = 0; i < site->accounts->len; i++)
        if (rulebook_api_of(gates->rulebook, site->host,
                            ((Account *)site->accounts->pdata[i])->port)
                ->name)
            return true;
    return false;
}

bool gates_have_room(Gates *gates, const Gate *gate)
{
    GHashTable *sites = gates->history->sites;

    if (g_hash_table_size(sites) < GATES_HOSTS_MAX || !gate->host ||
        g_hash_table_contains(sites, gate->host))
        return true;
    if (mono_since(gates->now.mono, gates->last_eviction).us >= span_seconds(1).us) {
        history_evict(gates->history, belongs_to_api, gates->now.mono);
        if (g_hash_table_size(sites) > GATES_HOSTS_MAX - GATES_HOSTS_MAX / 20)
            gates->last_eviction = gates->now.mono;
    }
    return g_hash_table_size(sites) < GATES_HOSTS_MAX;
}

/* A usage may borrow from an announcement that is gone, so all go before any is made again. */
void gates_refresh(Gates *gates)
{
    if (!gates->stale)
        return;

    g_autoptr(GPtrArray) list = gates_list(gates);

    gates->stale = gates->calendars = false;
    gates->offset = reading_offset(&gates->now);
    for (guint i = 0; i < list->len; i++)
        g_clear_pointer(&((Gate *)list->pdata[i])->usage, usage_free);
    for (guint i = 0; i < list->len; i++) {
        Gate *gate = list->pdata[i];

        gate_withdraw_claims(gates, gate);
        queue_recall(&gate->queue);
        gate_announce_delay(gates, gate);
        gate_wake(gates, gate);
    }
}

/* Forgets every gate. Returns the passes that were waiting at them. */
static GPtrArray *dissolve(Gates *gates)
{
    g_autoptr(GPtrArray) list = gates_list(gates);
    GPtrArray *passes = g_ptr_array_new();

    gates->stale = true;
    gates_refresh(gates);
    for (guint i = 0; i < list->len; i++) {
        Gate *gate = list->pdata[i];
        guint first = passes->len;

        queue_list(&gate->queue, passes);
        for (guint j = first; j < passes->len; j++)
            queue_remove(&gate->queue, passes->pdata[j]);
        gate_unschedule(gates, gate);
    }
    g_ptr_array_set_size(gates->awaiting, 0);
    g_hash_table_remove_all(gates->by_api);
    g_hash_table_remove_all(gates->by_host);
    return passes;
}

static void place_all(Gates *gates, const GPtrArray *passes)
{
    for (guint i = 0; i < passes->len; i++)
        gates_place(gates, passes->pdata[i]);
}

void gates_regroup(Gates *gates)
{
    g_autoptr(GPtrArray) passes = dissolve(gates);

    place_all(gates, passes);
}

static void give_credit(Gates *gates)
{
    Credit credit = history_credit(gates->history, &gates->now, gates->clock_trusted);

    gates->credit_due = credit == CREDIT_AWAITED;
    if (credit == CREDIT_GIVEN)
        gates->stale = gates->outbox.summary_due = true;
}

void gates_review_time(Gates *gates)
{
    give_credit(gates);
    gates_expire_sends(gates);
    gates_refresh(gates);
}

void gates_reload(Gates *gates, Rulebook *rulebook, bool clock_trusted)
{
    g_autoptr(GPtrArray) passes = dissolve(gates);
    g_autoptr(Rulebook) old = gates->rulebook;

    gates->rulebook = rulebook_ref(rulebook);
    gates->clock_trusted = clock_trusted;
    g_hash_table_remove_all(gates->noticed);
    gates_review_time(gates);
    gates_announce(gates);
    place_all(gates, passes);
}

void gates_set_time(Gates *gates, const Reading *now)
{
    bool slept = elapsed_slept(&gates->now, now);
    Span moved = span_subtract(reading_offset(now), gates->offset);

    gates->now = *now;
    if (slept) {
        history_note_gap(gates->history);
        gates->stale = gates->outbox.news_due = true;
    }
    if (slept || (gates->credit_due && elapsed_believes(now->error, gates->clock_trusted)))
        give_credit(gates);
    if (!gates->calendars)
        gates->offset = reading_offset(now);
    else if (ABS(moved.us) > span_seconds(1).us)
        gates->stale = true;
    if (fleet_expire(gates->fleet, now->mono))
        gates->stale = true;
    if (!mono_before(now->mono, gates->next_expiry))
        gates_expire_sends(gates);
    gates_refresh(gates);
}
