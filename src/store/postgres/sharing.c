/* The cache shared through PostgreSQL: wires its parts together, and sends local changes up. */
#include "store/sharing.h"

#include "store/postgres/import.h"
#include "store/postgres/leases.h"
#include "store/postgres/removals.h"
#include "store/postgres/shared.h"

#include <stdatomic.h>

enum {
    BACKLOG_LIMIT = 64 << 20,    /* past this many bytes waiting, a new copy is not shared */
    EVICTION_CHECKS = 64,        /* for each `disk` of bytes that this instance uploads... */
    LONGEST_UNCHECKED = 4 << 20, /* ...or each time it has uploaded this much */
};

typedef struct {
    Sharing sharing;
    Courier *courier;
    Local *local;
    Keyring *keyring;
    int64_t instance;
    Postgres *postgres;
    Session *session;
    Leases *leases;
    Removals *removals;
    Importer importer;
    bool started;
    atomic_int_least64_t bound, backlog;
    int64_t unchecked; /* bytes uploaded since eviction was last considered */
} Member;

/* A change on its way between threads. */
typedef struct {
    Member *member;
    Change *change;
    Upload upload;
    int64_t weight, cursor, count;
} Errand;

static Errand *errand_new(Member *member, Change *change)
{
    Errand errand = {member, change, .upload = {.put = change, .instance = member->instance}};

    return g_memdup2(&errand, sizeof errand);
}

static void errand_free(void *data)
{
    Errand *errand = data;

    g_clear_pointer(&errand->change, change_free);
    g_free(errand);
}

static void report(void *data)
{
    Errand *errand = data;

    g_hash_table_remove(errand->member->importer.removals, errand->change);
    change_report(errand->change);
}

/* Takes over the error, if there is one. Returns false, as a task that is done. */
static bool conclude(Errand *errand, GError *error)
{
    Member *member = errand->member;

    if (error) {
        session_note(member->session, error);
        g_clear_error(&errand->change->error);
        errand->change->error = error;
    }
    member->backlog -= errand->weight;
    courier_post(member->courier, report, errand, errand_free);
    return false;
}

static bool evict(void *data)
{
    Member *member = data;
    g_autoptr(GError) error = NULL;
    bool more;

    if (!shared_evict(member->postgres, member->bound, &more, &error))
        session_note(member->session, error);
    return more;
}

static bool upload(void *data)
{
    Errand *errand = data;
    Member *member = errand->member;
    GError *error = NULL;

    if (!shared_upload(member->postgres, &errand->upload, &error))
        return conclude(errand, error);
    if (!errand->upload.finished)
        return true;
    if (errand->upload.outdated)
        removals_forget_locally(member->removals, errand->change->label.url);
    member->unchecked += errand->upload.offset + errand->weight;
    if (member->unchecked > MIN(member->bound / EVICTION_CHECKS, LONGEST_UNCHECKED)) {
        member->unchecked = 0;
        session_submit(member->session, evict, member);
    }
    return conclude(errand, NULL);
}

static bool forget(void *data)
{
    Errand *errand = data;
    GError *error = NULL;

    removals_forget(errand->member->removals, errand->change->label.url, &error);
    return conclude(errand, error);
}

static bool purge(void *data)
{
    Errand *errand = data;
    Member *member = errand->member;
    Change *change = errand->change;
    GError *error = NULL;

    if (!shared_purge(member->postgres, change->filter, &errand->cursor, &errand->count, &error))
        return conclude(errand, error);
    if (errand->cursor >= 0)
        return true;
    change->count = MAX(change->count, errand->count); /* most copies are in both places */
    removals_announce(member->removals, change->filter, &error);
    return conclude(errand, error);
}

static bool is_worth_sharing(Member *member, const Change *put)
{
    return put->record.head && !put->from_elsewhere && session_is_up(member->session) &&
           put->secret == keyring_key(member->keyring) && member->backlog < BACKLOG_LIMIT &&
           spool_size(put->entry->body) < member->bound;
}

static void share(Sharing *sharing, Change *change)
{
    Member *member = (Member *)sharing;
    Errand *errand = errand_new(member, change);

    if (change->kind == CHANGE_PUT && is_worth_sharing(member, change)) {
        errand->weight = change_weight(change);
        member->backlog += errand->weight;
        session_submit(member->session, upload, errand);
    } else if (change->kind == CHANGE_PUT || change->kind == CHANGE_DROP) {
        conclude(errand, NULL);
    } else if (change->from_elsewhere) {
        removals_applied(member->removals);
        errand_free(errand);
    } else {
        session_submit(member->session, change->kind == CHANGE_PURGE ? purge : forget, errand);
    }
}

static void remove_here(void *data)
{
    Errand *errand = data;

    local_remove(errand->member->local, g_steal_pointer(&errand->change));
}

/* By way of the loop, so that it follows any import of the copies that it removes. */
static void apply_removal(Change *removal, void *data)
{
    Member *member = data;

    if (member->started)
        courier_post(member->courier, remove_here, errand_new(member, removal), errand_free);
    else
        local_remove(member->local, removal);
}

static bool greet(void *data, GError **error)
{
    Member *member = data;

    return leases_greet(member->leases, error) &&
           removals_greet(member->removals, member->keyring, error);
}

static Span tend(void *data)
{
    Member *member = data;
    g_autoptr(GError) error = NULL;
    bool behind = false;
    Span wait = SPAN_FOREVER;

    for (char *payload; (payload = postgres_next_notification(member->postgres)); g_free(payload)) {
        if (strcmp(payload, REMOVALS_NOTICE) == 0)
            behind = true;
        else
            leases_notice(member->leases, payload);
    }
    if (behind && !removals_catch_up(member->removals, &error))
        postgres_disconnect(member->postgres); /* the next connection catches up */
    else
        removals_tend(member->removals, &wait, &error);
    if (error)
        session_note(member->session, error);
    return span_min(wait, leases_tend(member->leases));
}

static bool start(Sharing *sharing, GError **error)
{
    Member *member = (Member *)sharing;
    g_autoptr(GError) failure = NULL;

    session_connect(member->session, &failure);
    removals_await(member->removals);
    if (g_error_matches(failure, WEIR_ERROR, ERROR_TOO_NEW)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (failure)
        session_note(member->session, failure);
    member->started = true;
    session_start(member->session);
    return true;
}

static void set_bounds(Sharing *sharing, CacheBounds bounds)
{
    Member *member = (Member *)sharing;

    member->bound = bounds.disk;
    member->importer.max_object = bounds.max_object;
}

static void load(Sharing *sharing, const Lookup *lookup, Loaded done, void *data)
{
    importer_load(&((Member *)sharing)->importer, lookup, done, data);
}

static Lease *lease(Sharing *sharing, Tag flight, LoopCall granted, void *data)
{
    return leases_request(((Member *)sharing)->leases, flight, granted, data);
}

static void expect_removal(Sharing *sharing, Change *removal)
{
    g_hash_table_add(((Member *)sharing)->importer.removals, removal);
}

static void member_free(Sharing *sharing)
{
    Member *member = (Member *)sharing;

    session_free(member->session);
    importer_clear(&member->importer);
    leases_free(member->leases);
    removals_free(member->removals);
    postgres_free(member->postgres);
    g_free(member);
}

Sharing *sharing_new(Courier *courier, Local *local, Keyring *keyring, const char *state,
                     const char *url, GError **error)
{
    static const SessionHooks hooks = {greet, tend};
    Postgres *postgres = postgres_new(url, &shared_component, error);

    if (!postgres)
        return NULL;

    Member *member = g_new(Member, 1);
    *member = (Member){
        .sharing = {start, set_bounds, load, lease, expect_removal, share, member_free},
        .courier = courier,
        .local = local,
        .keyring = keyring,
        .instance = (int64_t)g_random_int() << 31 ^ g_random_int(),
        .postgres = postgres,
        .session = session_new(postgres, &hooks, member),
    };
    member->leases = leases_new(postgres, member->session, courier, member->instance);
    member->removals = removals_new(postgres, state, member->instance, apply_removal, member);
    importer_init(&member->importer, postgres, member->session, courier, local);
    return &member->sharing;
}
