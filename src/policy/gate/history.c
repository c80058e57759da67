#include "policy/gate/history.h"

/* How many tallies that limits still count are kept one by one: in all, and for each account. */
enum { EXACT_IN_ALL = 65536, EXACT_LEAST = 128, EXACT_MOST = 16384, COMPACT_LEAST = 64 };

#define STRIKES_KEPT span_days(1)

static void account_free(gpointer data)
{
    Account *account = data;

    g_free(account->match);
    g_array_unref(account->tallies);
    g_free(account);
}

static void site_free(gpointer data)
{
    Site *site = data;

    g_free(site->host);
    g_ptr_array_unref(site->accounts);
    g_array_unref(site->holds);
    g_free(site);
}

static void send_free(gpointer data)
{
    Send *send = data;

    g_queue_unlink(&send->site->sends, &send->link);
    g_free(send);
}

/* Clients choose host names, and g_str_hash() is easily made to collide. */
guint history_hash_host(gconstpointer host)
{
    Digest digest = digest_of(NULL, host, strlen(host));

    return digest_table_hash(&digest);
}

History *history_new(HorizonOf horizon_of, void *data)
{
    History *history = g_new0(History, 1);

    history->sites = g_hash_table_new_full(history_hash_host, g_str_equal, NULL, site_free);
    history->sends = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, send_free);
    history->horizon_of = horizon_of;
    history->data = data;
    return history;
}

void history_free(History *history)
{
    g_hash_table_unref(history->sends);
    g_hash_table_unref(history->sites);
    g_free(history);
}

static Site *site_of(History *history, const char *host)
{
    if (history->last && strcmp(history->last->host, host) == 0)
        return history->last;

    Site *site = g_hash_table_lookup(history->sites, host);
    if (!site) {
        site = g_new0(Site, 1);
        site->host = g_strdup(host);
        site->accounts = g_ptr_array_new_with_free_func(account_free);
        site->holds = g_array_new(FALSE, FALSE, sizeof(Hold));
        g_hash_table_insert(history->sites, site->host, site);
    }
    history->last = site;
    return site;
}

static Account *account_of(History *history, Site *site, const Record *record)
{
    for (guint i = site->accounts->len; i-- > 0;) {
        Account *account = site->accounts->pdata[i];

        if (account->port == record->port && strcmp(account->match, record->match) == 0)
            return account;
    }

    Account *account = g_new(Account, 1);
    *account = (Account){record->port, g_strdup(record->match),
                         g_array_new(FALSE, FALSE, sizeof(Tally)), COMPACT_LEAST};
    g_ptr_array_add(site->accounts, account);
    history->accounts++;
    return account;
}

static void compact(History *history, const Site *site, Account *account, MonoTime now)
{
    guint allowance = CLAMP(EXACT_IN_ALL / history->accounts, EXACT_LEAST, EXACT_MOST);

    tallies_compact(account->tallies, history->horizon_of(history->data, site->host, account->port),
                    allowance, now);
    account->compact_at = MAX(COMPACT_LEAST, 2 * account->tallies->len);
}

Send *history_send(const History *history, uint64_t id)
{
    return g_hash_table_lookup(history->sends, &id);
}

static bool begin_send(History *history, const Record *record)
{
    if (history_send(history, record->id))
        return false;

    Site *site = site_of(history, record->host);
    Send *send = g_new(Send, 1);

    *send =
        (Send){record->id,     record->instance, site,         account_of(history, site, record),
               record->digest, record->stamp,    record->span, .link.data = send};
    g_queue_push_tail_link(&site->sends, &send->link);
    g_hash_table_insert(history->sends, &send->id, send);
    return true;
}

static void add_tally(History *history, const Record *record, MonoTime now)
{
    Site *site = site_of(history, record->host);
    Account *account = account_of(history, site, record);
    Tally tally = {record->stamp, record->date, record->digest, record->count};

    g_array_append_val(account->tallies, tally);
    /* A summary's tallies have no id, and are as merged as they can be. */
    if (record->id == 0)
        account->compact_at = MAX(COMPACT_LEAST, 2 * account->tallies->len);
    else if (account->tallies->len >= account->compact_at)
        compact(history, site, account, now);
}

MonoTime hold_end(const Hold *hold)
{
    return elapsed_after(hold->since, hold->span);
}

static bool hold_is_spent(const Hold *hold, MonoTime now)
{
    Span kept = hold->strikes > 0 ? STRIKES_KEPT : SPAN_ZERO;

    return hold->kind != HOLD_ABSOLVED && !mono_before(now, mono_add(hold_end(hold), kept));
}

/* A hold with a gap may yet turn out shorter, so it stands in for no other that is running. */
static bool hold_covers(const Hold *a, const Hold *b, MonoTime now)
{
    return a->kind == b->kind && a->port == b->port && digest_equal(a->whom, b->whom) &&
           !mono_before(hold_end(a), hold_end(b)) &&
           (!a->since.gap || mono_is_never(hold_end(a)) || !mono_before(now, hold_end(b)));
}

static void add_hold(Site *site, Hold hold, MonoTime now)
{
    if (site->holds->len >= HOLDS_PER_HOST_MAX && hold.kind == HOLD_EXHAUSTED)
        hold.whom = (Digest){{0}};
    for (guint i = site->holds->len; i-- > 0;) {
        const Hold *old = &g_array_index(site->holds, Hold, i);

        if (hold_is_spent(old, now) || hold_covers(&hold, old, now))
            g_array_remove_index(site->holds, i);
        else if (hold_covers(old, &hold, now))
            return;
    }
    if (site->holds->len < HOLDS_PER_HOST_MAX || hold.kind != HOLD_PAUSE)
        g_array_append_val(site->holds, hold);
}

static void remove_holds(Site *site, bool (*goes)(const Hold *hold, const void *data),
                         const void *data)
{
    for (guint i = site->holds->len; i-- > 0;)
        if (goes(&g_array_index(site->holds, Hold, i), data))
            g_array_remove_index(site->holds, i);
}

static bool is_lifted_by(const Hold *hold, const void *data)
{
    const Record *record = data;

    if (record->kind == RECORD_DAMAGE)
        return hold->kind == HOLD_ABSOLVED;
    return !record->host[0] || hold->port == record->port;
}

static void lift_everywhere(History *history, const Record *record)
{
    GHashTableIter sites;
    gpointer site;

    g_hash_table_iter_init(&sites, history->sites);
    while (g_hash_table_iter_next(&sites, NULL, &site))
        remove_holds(site, is_lifted_by, record);
    history->damaged = record->kind == RECORD_DAMAGE;
    history->damage = record->stamp;
    history->damage_timeouts = record->count;
}

static void release(History *history, const Record *record, MonoTime now)
{
    Site *site = site_of(history, record->host);

    remove_holds(site, is_lifted_by, record);
    if (history->damaged)
        add_hold(site, (Hold){HOLD_ABSOLVED, record->port, .since = record->stamp}, now);
}

bool history_apply(History *history, const Record *record, MonoTime now)
{
    switch (record->kind) {
    case RECORD_SEND:
        return begin_send(history, record);
    case RECORD_END:
    case RECORD_WITHDRAW:
        if (record->count > 0)
            add_tally(history, record, now);
        return record->id != 0 && g_hash_table_remove(history->sends, &record->id);
    case RECORD_HOLD:
        add_hold(site_of(history, record->host),
                 (Hold){(HoldKind)record->code, record->port, record->digest, record->stamp,
                        record->span, record->count},
                 now);
        return false;
    case RECORD_RELEASE:
    case RECORD_DAMAGE:
        if (record->host[0])
            release(history, record, now);
        else
            lift_everywhere(history, record);
        return false;
    default:
        return false;
    }
}

Record send_record(const Send *send, RecordKind kind)
{
    return (Record){kind,
                    send->site->host,
                    send->account->match,
                    .port = send->account->port,
                    .id = send->id,
                    .instance = send->instance,
                    .digest = send->url,
                    .stamp = send->start,
                    .span = send->timeout};
}

/* Sends in flight are left out: a suspend may have put off their bytes, so no credit is safe. */
static void each_stamp(History *history, void (*visit)(Stamp *stamp, void *data), void *data)
{
    GHashTableIter sites;
    Site *site;

    if (history->damaged)
        visit(&history->damage, data);
    g_hash_table_iter_init(&sites, history->sites);
    while (g_hash_table_iter_next(&sites, NULL, (gpointer *)&site)) {
        for (guint i = 0; i < site->holds->len; i++)
            visit(&g_array_index(site->holds, Hold, i).since, data);
        for (guint i = 0; i < site->accounts->len; i++) {
            GArray *tallies = ((Account *)site->accounts->pdata[i])->tallies;

            for (guint j = 0; j < tallies->len; j++)
                visit(&g_array_index(tallies, Tally, j).end, data);
        }
    }
}

static void open_gap(Stamp *stamp, void *unused G_GNUC_UNUSED)
{
    stamp->gap = true;
}

void history_note_gap(History *history)
{
    each_stamp(history, open_gap, NULL);
}

typedef struct {
    const Reading *now;
    bool trusted;
    Credit best;
} Crediting;

static void give_credit(Stamp *stamp, void *data)
{
    Crediting *crediting = data;
    Credit credit = stamp_credit(stamp, crediting->now, crediting->trusted);

    crediting->best = MAX(crediting->best, credit);
}

Credit history_credit(History *history, const Reading *now, bool trusted)
{
    Crediting crediting = {now, trusted, CREDIT_NONE};

    each_stamp(history, give_credit, &crediting);
    return crediting.best;
}

static gboolean is_not_in_hand(gpointer id G_GNUC_UNUSED, gpointer send,
                               gpointer unused G_GNUC_UNUSED)
{
    return !((Send *)send)->in_hand;
}

void history_forget_sends(History *history)
{
    GHashTableIter sites;
    Site *site;

    g_hash_table_foreach_remove(history->sends, is_not_in_hand, NULL);
    g_hash_table_iter_init(&sites, history->sites);
    while (g_hash_table_iter_next(&sites, NULL, (gpointer *)&site))
        for (guint i = 0; i < site->accounts->len; i++)
            g_array_set_size(((Account *)site->accounts->pdata[i])->tallies, 0);
}

static void remove_site(History *history, GHashTableIter *sites, const Site *site)
{
    history->accounts -= site->accounts->len;
    history->last = NULL;
    g_hash_table_iter_remove(sites);
}

static bool is_spent_by(const Hold *hold, const void *now)
{
    return hold_is_spent(hold, *(const MonoTime *)now);
}

void history_prune(History *history, MonoTime now)
{
    GHashTableIter sites;
    Site *site;

    g_hash_table_iter_init(&sites, history->sites);
    while (g_hash_table_iter_next(&sites, NULL, (gpointer *)&site)) {
        remove_holds(site, is_spent_by, &now);
        for (guint i = site->accounts->len; i-- > 0;) {
            Account *account = site->accounts->pdata[i];

            compact(history, site, account, now);
            if (account->tallies->len == 0 && site->sends.length == 0) {
                g_ptr_array_remove_index(site->accounts, i);
                history->accounts--;
            }
        }
        if (site->accounts->len == 0 && site->holds->len == 0)
            remove_site(history, &sites, site);
    }
}

static bool site_is_idle(const History *history, const Site *site, MonoTime now)
{
    for (guint i = 0; i < site->holds->len; i++)
        if (mono_before(now, hold_end(&g_array_index(site->holds, Hold, i))))
            return false;
    for (guint i = 0; i < site->accounts->len; i++) {
        const Account *account = site->accounts->pdata[i];
        Span span = history->horizon_of(history->data, site->host, account->port).longest;

        for (guint j = account->tallies->len; span.us > 0 && j-- > 0;)
            if (mono_before(now,
                            elapsed_after(g_array_index(account->tallies, Tally, j).end, span)))
                return false;
    }
    return site->sends.length == 0;
}

void history_evict(History *history, bool (*keep)(void *data, const Site *site), MonoTime now)
{
    GHashTableIter sites;
    Site *site;

    g_hash_table_iter_init(&sites, history->sites);
    while (g_hash_table_iter_next(&sites, NULL, (gpointer *)&site))
        if (!keep(history->data, site) && site_is_idle(history, site, now))
            remove_site(history, &sites, site);
}

static size_t write_site(const Site *site, PageWriter *writer)
{
    size_t count = site->holds->len + site->sends.length;

    for (guint i = 0; i < site->accounts->len; i++) {
        const Account *account = site->accounts->pdata[i];

        for (guint j = 0; j < account->tallies->len; j++, count++) {
            const Tally *tally = &g_array_index(account->tallies, Tally, j);

            page_add(writer,
                     &(Record){RECORD_END, site->host, account->match, .port = account->port,
                               .digest = tally->url, .stamp = tally->end, .date = tally->date,
                               .count = tally->count});
        }
    }
    for (guint i = 0; i < site->holds->len; i++) {
        const Hold *hold = &g_array_index(site->holds, Hold, i);

        if (hold->kind != HOLD_PAUSE)
            page_add(writer,
                     &(Record){RECORD_HOLD, site->host, .port = hold->port, .digest = hold->whom,
                               .stamp = hold->since, .span = hold->span, .count = hold->strikes,
                               .code = (int)hold->kind});
    }
    for (const GList *link = site->sends.head; link; link = link->next) {
        Record record = send_record(link->data, RECORD_SEND);

        if (!((const Send *)link->data)->unlisted)
            page_add(writer, &record);
    }
    return count;
}

size_t history_write(const History *history, PageWriter *writer)
{
    GHashTableIter sites;
    gpointer site;
    size_t count = 0;

    if (history->damaged)
        page_add(writer, &(Record){RECORD_DAMAGE, .stamp = history->damage,
                                   .count = history->damage_timeouts});
    g_hash_table_iter_init(&sites, history->sites);
    while (g_hash_table_iter_next(&sites, NULL, &site))
        count += write_site(site, writer);
    return count;
}
