#include "policy/gate/usage.h"

enum { PRUNE_LEAST = 64 };

typedef struct {
    Digest url;
    MonoTime ended;
    int busy;
} UrlUse;

static guint lane_count(const Usage *usage)
{
    return usage->api->routes->len;
}

/* NULL if the rule is gone. Such sends then count against everything. */
static Lane *lane_of(const Usage *usage, const char *match)
{
    for (guint i = 0; i < lane_count(usage); i++)
        if (strcmp(limit_match_of(usage->lanes[i].route->rule), match) == 0)
            return &usage->lanes[i];
    return NULL;
}

guint usage_lane_named(const Usage *usage, const char *match)
{
    const Lane *lane = lane_of(usage, match);

    return lane ? (guint)(lane - usage->lanes) : lane_count(usage) - 1;
}

bool usage_alike(const Usage *usage, const Applicant *a, const Applicant *b)
{
    return a->lane == b->lane && (!usage->lanes[a->lane].per_url || digest_equal(a->url, b->url));
}

Horizon usage_horizon(const GArray *limits)
{
    Horizon horizon = {SPAN_ZERO, SPAN_ZERO};

    for (guint i = 0; i < limits->len; i++) {
        const Limit *limit = &g_array_index(limits, Limit, i);

        horizon.longest = span_max(horizon.longest, limit->span);
        if (limit->kind == LIMIT_PER_URL)
            horizon.per_url = span_max(horizon.per_url, limit->span);
    }
    return horizon;
}

static void add_limit(Usage *usage, const Limit *limit, const Reading *now)
{
    Meter *meter = limit->kind == LIMIT_PER_URL ? NULL : meter_new(limit, now);

    if (meter)
        g_ptr_array_add(usage->meters, meter);
    for (guint i = 0; i < lane_count(usage); i++) {
        Lane *lane = &usage->lanes[i];

        if (!limit_applies(limit, lane->route))
            continue;
        lane->metered = lane->metered || limit->kind != LIMIT_CONCURRENCY;
        if (meter)
            g_ptr_array_add(lane->meters, meter);
        else if (!lane->per_url || lane->per_url->span.us < limit->span.us)
            lane->per_url = limit;
    }
}

static gboolean url_is_idle(gpointer key G_GNUC_UNUSED, gpointer value, gpointer before)
{
    const UrlUse *use = value;

    return use->busy == 0 && !mono_before(*(MonoTime *)before, use->ended);
}

static UrlUse *url_use(Usage *usage, Digest url, MonoTime now)
{
    UrlUse *use = g_hash_table_lookup(usage->urls, &url);
    MonoTime long_ago = {now.us - elapsed_padded(usage->horizon.per_url).us};

    if (use)
        return use;
    if (g_hash_table_size(usage->urls) >= usage->prune_at) {
        g_hash_table_foreach_remove(usage->urls, url_is_idle, &long_ago);
        usage->prune_at = PRUNE_LEAST + 2 * g_hash_table_size(usage->urls);
    }
    use = g_new(UrlUse, 1);
    *use = (UrlUse){url, long_ago, 0};
    g_hash_table_insert(usage->urls, &use->url, use);
    return use;
}

void usage_count_busy(Usage *usage, const char *match, Digest url, int change, MonoTime now)
{
    const Lane *lane = lane_of(usage, match);
    const GPtrArray *meters = lane ? lane->meters : usage->meters;

    for (guint i = 0; i < meters->len; i++)
        ((Meter *)meters->pdata[i])->busy += change;
    if (usage->urls)
        url_use(usage, url, now)->busy += change;
}

static void shut_all_urls(Usage *usage, const Lane *only, Stamp end)
{
    for (guint i = 0; i < lane_count(usage); i++) {
        Lane *lane = &usage->lanes[i];

        if (lane->per_url && (!only || lane == only))
            lane->all_urls = mono_max(lane->all_urls, elapsed_after(end, lane->per_url->span));
    }
}

static void note_doubt(Usage *usage, Stamp stamp, MonoTime until)
{
    if (stamp.gap)
        usage->doubted_until = mono_max(usage->doubted_until, until);
}

void usage_spend(Usage *usage, const char *match, const Tally *tally, const Reading *now)
{
    const Lane *lane = lane_of(usage, match);
    const GPtrArray *meters = lane ? lane->meters : usage->meters;

    for (guint i = 0; i < meters->len; i++)
        note_doubt(usage, tally->end,
                   meter_spend(meters->pdata[i], tally->count, tally->end, tally->date, now));
    if (!usage->urls)
        return;
    note_doubt(usage, tally->end, elapsed_after(tally->end, usage->horizon.per_url));
    if (digest_is_zero(tally->url)) {
        shut_all_urls(usage, lane, tally->end);
    } else {
        UrlUse *use = url_use(usage, tally->url, now->mono);

        use->ended = mono_max(use->ended, tally->end.at);
    }
}

static bool is_ours(const Usage *usage, const Site *site, uint16_t port)
{
    return rulebook_api_of(usage->rulebook, site->host, port) == usage->api;
}

void usage_read_holds(Usage *usage, const GPtrArray *sites)
{
    g_array_set_size(usage->holds, 0);
    for (guint i = 0; i < sites->len; i++) {
        const Site *site = sites->pdata[i];

        for (guint j = 0; j < site->holds->len; j++) {
            const Hold *hold = &g_array_index(site->holds, Hold, j);

            if (is_ours(usage, site, hold->port)) {
                g_array_append_val(usage->holds, *hold);
                if (!span_is_forever(hold->span))
                    note_doubt(usage, hold->since, hold_end(hold));
            }
        }
    }
}

typedef struct {
    const Tally *tally;
    const char *match;
} Spending;

static int compare_spendings(gconstpointer a, gconstpointer b)
{
    return tally_compare(((const Spending *)a)->tally, ((const Spending *)b)->tally);
}

static void gather_spendings(const Usage *usage, const Account *account, GArray *spendings,
                             MonoTime now)
{
    for (guint i = 0; i < account->tallies->len; i++) {
        Spending spending = {&g_array_index(account->tallies, Tally, i), account->match};

        if (mono_before(now, elapsed_after(spending.tally->end, usage->horizon.longest)))
            g_array_append_val(spendings, spending);
    }
}

static void read_sends(Usage *usage, const GPtrArray *sites, const Reading *now)
{
    g_autoptr(GArray) spendings = g_array_new(FALSE, FALSE, sizeof(Spending));

    for (guint i = 0; i < sites->len; i++) {
        const Site *site = sites->pdata[i];

        for (guint j = 0; j < site->accounts->len; j++) {
            const Account *account = site->accounts->pdata[j];

            if (is_ours(usage, site, account->port))
                gather_spendings(usage, account, spendings, now->mono);
        }
        for (const GList *link = site->sends.head; link; link = link->next) {
            const Send *send = link->data;

            if (is_ours(usage, site, send->account->port))
                usage_count_busy(usage, send->account->match, send->url, 1, now->mono);
        }
    }
    /* A meter takes sends quickly only in order. */
    g_array_sort(spendings, compare_spendings);
    for (guint i = 0; i < spendings->len; i++) {
        const Spending *spending = &g_array_index(spendings, Spending, i);

        usage_spend(usage, spending->match, spending->tally, now);
    }
}

/* Every slot was taken by a request that was in flight when the damage was found. */
static void assume_the_worst(Usage *usage, const History *history, const Reading *now)
{
    Stamp found = history->damage;
    Span timeout = SPAN_ZERO;

    for (guint i = 0; i < lane_count(usage); i++)
        timeout = span_max(timeout, usage->lanes[i].route->settings.timeout);
    timeout.us *= history->damage_timeouts;
    found.at = elapsed_after(found, timeout);
    found.wall = wall_add(found.wall, timeout);
    for (guint i = 0; i < usage->meters->len; i++) {
        Meter *meter = usage->meters->pdata[i];

        meter->damaged_until = meter_spend(meter, meter->limit.count, found, DATE_UNKNOWN, now);
    }
    shut_all_urls(usage, NULL, found);
    if (usage->horizon.longest.us > 0)
        usage->damaged_until = elapsed_after(found, usage->horizon.longest);
    note_doubt(usage, found, usage->damaged_until);
}

Usage *usage_new(const Rulebook *rulebook, const Api *api, GArray *limits, const History *history,
                 const GPtrArray *sites, const Reading *now)
{
    Usage *usage = g_new(Usage, 1);

    *usage = (Usage){rulebook,
                     api,
                     limits,
                     .meters = g_ptr_array_new_with_free_func((GDestroyNotify)meter_free),
                     .lanes = g_new(Lane, api->routes->len),
                     .holds = g_array_new(FALSE, FALSE, sizeof(Hold)),
                     .horizon = usage_horizon(limits),
                     .damaged_until = now->mono,
                     .doubted_until = now->mono};
    for (guint i = 0; i < lane_count(usage); i++)
        usage->lanes[i] = (Lane){api->routes->pdata[i], g_ptr_array_new(), .all_urls = now->mono};
    for (guint i = 0; i < limits->len; i++)
        add_limit(usage, &g_array_index(limits, Limit, i), now);
    if (usage->horizon.per_url.us > 0)
        usage->urls = g_hash_table_new_full(digest_table_hash, digest_table_equal, NULL, g_free);
    usage_read_holds(usage, sites);
    read_sends(usage, sites, now);
    if (history->damaged && !usage_last_hold(usage, HOLD_ABSOLVED, (Digest){{0}}))
        assume_the_worst(usage, history, now);
    return usage;
}

void usage_free(Usage *usage)
{
    for (guint i = 0; i < lane_count(usage); i++)
        g_ptr_array_unref(usage->lanes[i].meters);
    g_free(usage->lanes);
    g_ptr_array_unref(usage->meters);
    g_array_unref(usage->limits);
    g_array_unref(usage->holds);
    g_clear_pointer(&usage->urls, g_hash_table_unref);
    g_free(usage);
}

Digest usage_origin_digest(const Origin *origin)
{
    Hasher hasher;

    hasher_start(&hasher, NULL);
    hasher_add(&hasher, &origin->port, sizeof origin->port);
    hasher_add(&hasher, origin->host, strlen(origin->host));
    return hasher_finish(&hasher);
}

static bool hold_binds(const Hold *hold, const Applicant *applicant)
{
    if (digest_is_zero(hold->whom))
        return true;
    if (!applicant)
        return false;
    if (hold->kind != HOLD_PAUSE)
        return digest_equal(hold->whom, applicant->credentials);
    return hold->port == applicant->origin->port &&
           digest_equal(hold->whom, usage_origin_digest(applicant->origin));
}

const Hold *usage_hold(const Usage *usage, const Applicant *applicant, MonoTime now)
{
    const Hold *longest = NULL;

    for (guint i = 0; i < usage->holds->len; i++) {
        const Hold *hold = &g_array_index(usage->holds, Hold, i);

        if (mono_before(longest ? hold_end(longest) : now, hold_end(hold)) &&
            hold_binds(hold, applicant))
            longest = hold;
    }
    return longest;
}

const Hold *usage_last_hold(const Usage *usage, HoldKind kind, Digest whom)
{
    const Hold *last = NULL;

    for (guint i = 0; i < usage->holds->len; i++) {
        const Hold *hold = &g_array_index(usage->holds, Hold, i);

        if (hold->kind == kind && digest_equal(hold->whom, whom) &&
            (!last || !mono_before(hold->since.at, last->since.at)))
            last = hold;
    }
    return last;
}

static MonoTime held_until(const Usage *usage, const Applicant *applicant, MonoTime now)
{
    const Hold *hold = usage_hold(usage, applicant, now);

    return hold ? hold_end(hold) : now;
}

MonoTime usage_lane_free_at(Usage *usage, guint lane, MonoTime now)
{
    const GPtrArray *meters = usage->lanes[lane].meters;
    MonoTime at = mono_max(held_until(usage, NULL, now), usage->lanes[lane].all_urls);

    for (guint i = 0; i < meters->len; i++)
        at = mono_max(at, meter_free_at(meters->pdata[i], now));
    return at;
}

static MonoTime url_free_at(const Usage *usage, const Applicant *applicant, MonoTime now)
{
    const Limit *limit = usage->lanes[applicant->lane].per_url;
    const UrlUse *use = limit ? g_hash_table_lookup(usage->urls, &applicant->url) : NULL;

    if (!use)
        return now;
    if (use->busy > 0)
        return MONO_NEVER;
    return mono_max(now, mono_add(use->ended, elapsed_padded(limit->span)));
}

MonoTime usage_free_at(Usage *usage, const Applicant *applicant, MonoTime now)
{
    return mono_max(mono_max(usage_lane_free_at(usage, applicant->lane, now),
                             url_free_at(usage, applicant, now)),
                    held_until(usage, applicant, now));
}

MonoTime usage_applicant_forecast(const Usage *usage, const Applicant *applicant, MonoTime now)
{
    const Lane *lane = &usage->lanes[applicant->lane];
    MonoTime url = url_free_at(usage, applicant, now);

    if (mono_is_never(url))
        url = mono_add(now, elapsed_padded(lane->per_url->span));
    return mono_max(mono_max(url, lane->all_urls), held_until(usage, applicant, now));
}
