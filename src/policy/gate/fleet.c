#include "policy/gate/fleet.h"

typedef struct {
    uint64_t instance;
    Digest digest; /* of its terms */
    Stamp heard;
    bool repeating;    /* the terms that follow are the ones already known */
    GHashTable *terms; /* host, or "" for the defaults -> GPtrArray of Record */
} Member;

struct Fleet {
    uint64_t self;
    GPtrArray *members;
};

static Record *term_copy(const Record *record)
{
    Record *term = g_memdup2(record, sizeof *record);

    term->host = g_strdup(record->host);
    term->match = g_strdup(record->match);
    term->text = g_strdup(record->text);
    return term;
}

static void term_free(gpointer data)
{
    Record *term = data;

    g_free((char *)term->host);
    g_free((char *)term->match);
    g_free((char *)term->text);
    g_free(term);
}

static void member_free(gpointer data)
{
    Member *member = data;

    g_hash_table_unref(member->terms);
    g_free(member);
}

Fleet *fleet_new(uint64_t self)
{
    Fleet *fleet = g_new(Fleet, 1);

    *fleet = (Fleet){self, g_ptr_array_new_with_free_func(member_free)};
    return fleet;
}

void fleet_free(Fleet *fleet)
{
    g_ptr_array_unref(fleet->members);
    g_free(fleet);
}

static Member *member_of(const Fleet *fleet, uint64_t instance)
{
    for (guint i = 0; i < fleet->members->len; i++)
        if (((Member *)fleet->members->pdata[i])->instance == instance)
            return fleet->members->pdata[i];
    return NULL;
}

static bool join(Fleet *fleet, Member *member, const Record *record)
{
    if (member && digest_equal(member->digest, record->digest)) {
        member->heard = record->stamp;
        member->repeating = true;
        return false;
    }
    g_ptr_array_remove(fleet->members, member);
    if (!digest_is_zero(record->digest)) {
        member = g_new(Member, 1);
        *member = (Member){record->instance, record->digest, record->stamp, false,
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                 (GDestroyNotify)g_ptr_array_unref)};
        g_ptr_array_add(fleet->members, member);
    }
    return true;
}

bool fleet_apply(Fleet *fleet, const Record *record)
{
    Member *member = member_of(fleet, record->instance);

    if (record->kind == RECORD_JOIN)
        return join(fleet, member, record) && record->instance != fleet->self;
    if (!member || member->repeating || record->count < 1)
        return false;

    GPtrArray *terms = g_hash_table_lookup(member->terms, record->host);
    if (!terms) {
        terms = g_ptr_array_new_with_free_func(term_free);
        g_hash_table_insert(member->terms, g_strdup(record->host), terms);
    }
    g_ptr_array_add(terms, term_copy(record));
    return record->instance != fleet->self;
}

bool fleet_expire(Fleet *fleet, MonoTime now)
{
    guint before = fleet->members->len;

    for (guint i = before; i-- > 0;) {
        const Member *member = fleet->members->pdata[i];

        if (mono_since(now, member->heard.at).us > 3 * FLEET_ANNOUNCE_EVERY.us)
            g_ptr_array_remove_index(fleet->members, i);
    }
    return fleet->members->len != before;
}

static Digest zone_digest(const Limit *limit)
{
    const char *name = limit->zone ? g_time_zone_get_identifier(limit->zone) : "";

    return digest_of(NULL, name, strlen(name));
}

static void each_term_of(const Fleet *fleet, const Api *api, RecordCall call, void *data)
{
    g_autoptr(GArray) limits = limits_of(api);

    for (guint i = 0; i < (api->name ? api->urls->len : 1); i++) {
        const Origin *origin = api->name ? &((const Url *)api->urls->pdata[i])->origin : NULL;

        for (guint j = 0; j < limits->len; j++) {
            const Limit *limit = &g_array_index(limits, Limit, j);

            call(data,
                 &(Record){RECORD_TERM, origin ? origin->host : "", limit_match_of(limit->rule),
                           limit->text, .port = origin ? origin->port : 0, .instance = fleet->self,
                           .digest = zone_digest(limit), .span = limit->span, .count = limit->count,
                           .code = (int)limit->kind, .detail = limit->minute});
        }
    }
}

static void each_term(const Fleet *fleet, const Rulebook *rulebook, RecordCall call, void *data)
{
    const GPtrArray *apis = rulebook_apis(rulebook);

    each_term_of(fleet, rulebook_api_of(rulebook, "", 0), call, data);
    for (guint i = 0; i < apis->len; i++)
        each_term_of(fleet, apis->pdata[i], call, data);
}

static void add_to_page(void *writer, const Record *record)
{
    page_add(writer, record);
}

static Digest terms_digest(const Fleet *fleet, const Rulebook *rulebook)
{
    PageWriter writer = {0};

    each_term(fleet, rulebook, add_to_page, &writer);

    g_autoptr(GBytes) page = page_finish(&writer, &(PageHead){0});
    return digest_of(NULL, g_bytes_get_data(page, NULL), g_bytes_get_size(page));
}

void fleet_announce(const Fleet *fleet, const Rulebook *rulebook, Stamp now, RecordCall call,
                    void *data)
{
    Record record = {RECORD_JOIN, .instance = fleet->self, .stamp = now};

    if (rulebook)
        record.digest = terms_digest(fleet, rulebook);
    call(data, &record);
    if (rulebook)
        each_term(fleet, rulebook, call, data);
}

void fleet_write(const Fleet *fleet, PageWriter *writer)
{
    for (guint i = 0; i < fleet->members->len; i++) {
        const Member *member = fleet->members->pdata[i];
        GHashTableIter hosts;
        GPtrArray *terms;

        page_add(writer, &(Record){RECORD_JOIN, .instance = member->instance,
                                   .digest = member->digest, .stamp = member->heard});
        g_hash_table_iter_init(&hosts, member->terms);
        while (g_hash_table_iter_next(&hosts, NULL, (gpointer *)&terms))
            for (guint j = 0; j < terms->len; j++)
                page_add(writer, terms->pdata[j]);
    }
}

typedef struct {
    const Rulebook *rulebook;
    const Api *api;
    GArray *limits;
    GPtrArray *unknown;
} Tightening;

static const Route *route_matching(const Api *api, const char *match)
{
    for (guint i = 0; i < api->routes->len; i++) {
        const Route *route = api->routes->pdata[i];

        if (strcmp(limit_match_of(route->rule), match) == 0)
            return route;
    }
    return NULL;
}

/* A calendar that none of our quotas follows is kept by its whole period, which always suffices. */
static void find_calendar(Limit *limit, Digest zone, const GArray *limits)
{
    for (guint i = 0; i < limits->len; i++) {
        const Limit *ours = &g_array_index(limits, Limit, i);

        if (ours->zone && digest_equal(zone_digest(ours), zone)) {
            limit->zone = ours->zone;
            return;
        }
    }
    limit->kind = LIMIT_ROLLING;
}

static bool implies(const Limit *ours, const Limit *theirs)
{
    return ours->rule == theirs->rule && ours->kind == theirs->kind &&
           ours->minute == theirs->minute && ours->zone == theirs->zone &&
           ours->count <= theirs->count && ours->span.us >= theirs->span.us;
}

static void adopt(const Tightening *work, const Record *term)
{
    const Route *route = route_matching(work->api, term->match);

    if (!route) {
        if (work->unknown)
            g_ptr_array_add(work->unknown, (char *)term->match);
        return;
    }

    Limit limit = {(LimitKind)term->code, term->count, term->span,     term->detail,
                   .text = term->text,    route->rule, .foreign = true};

    if (limit_is_calendar(&limit))
        find_calendar(&limit, term->digest, work->limits);
    for (guint i = 0; i < work->limits->len; i++)
        if (implies(&g_array_index(work->limits, Limit, i), &limit))
            return;
    g_array_append_val(work->limits, limit);
}

/* Returns whether the member has terms for the host that bear on this gate. */
static bool adopt_named(const Tightening *work, const Member *member, const char *host)
{
    const GPtrArray *terms = g_hash_table_lookup(member->terms, host);
    bool found = false;

    for (guint i = 0; terms && i < terms->len; i++) {
        const Record *term = terms->pdata[i];

        if (!host[0] || rulebook_api_of(work->rulebook, host, term->port) == work->api) {
            adopt(work, term);
            found = true;
        }
    }
    return found;
}

void fleet_tighten(const Fleet *fleet, const Rulebook *rulebook, const Api *api, const char *host,
                   GArray *limits, GPtrArray *unknown)
{
    Tightening work = {rulebook, api, limits, unknown};

    for (guint i = 0; i < fleet->members->len; i++) {
        const Member *member = fleet->members->pdata[i];

        if (member->instance == fleet->self)
            continue;
        for (guint j = 0; j < (api->name ? api->urls->len : 1); j++) {
            const char *name = api->name ? ((const Url *)api->urls->pdata[j])->origin.host : host;

            if (!adopt_named(&work, member, name))
                adopt_named(&work, member, "");
        }
    }
}
