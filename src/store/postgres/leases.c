#include "store/postgres/leases.h"

#include "store/postgres/shared.h"
#include "sys/clock.h"

#define TERM span_seconds(4)
#define RENEW_EVERY span_seconds(1)

/*
 * When this many fetches by others have ended and it still has not got the lease, an instance goes
 * ahead. Answers that cannot be stored would otherwise be fetched by one instance at a time.
 */
enum { MOST_TURNS_MISSED = 2 };

typedef struct {
    Lease lease;
    Leases *leases;
    Tag flight;
    LoopCall granted; /* NULL once freed; the loop's own */
    void *data;
} Claim;

/* This instance's interest in one flight. */
typedef struct {
    Tag flight;
    unsigned claims, turns_missed;
    GPtrArray *waiting; /* the claims not yet granted */
    bool held;
} Interest;

struct Leases {
    Postgres *postgres;
    Session *session;
    Courier *courier;
    int64_t instance;
    GHashTable *interests;    /* by flight */
    GArray *wanted, *yielded; /* the flights to try for, and to give up, at the next tending */
    MonoTime next_renewal;
};

static void interest_free(void *data)
{
    Interest *interest = data;

    g_ptr_array_unref(interest->waiting);
    g_free(interest);
}

Leases *leases_new(Postgres *postgres, Session *session, Courier *courier, int64_t instance)
{
    Leases leases = {
        .postgres = postgres,
        .session = session,
        .courier = courier,
        .instance = instance,
        .interests = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, interest_free),
        .wanted = g_array_new(FALSE, FALSE, sizeof(Tag)),
        .yielded = g_array_new(FALSE, FALSE, sizeof(Tag)),
    };

    return g_memdup2(&leases, sizeof leases);
}

void leases_free(Leases *leases)
{
    g_hash_table_unref(leases->interests);
    g_array_unref(leases->wanted);
    g_array_unref(leases->yielded);
    g_free(leases);
}

static bool add_claim(void *data)
{
    Claim *claim = data;
    Leases *leases = claim->leases;
    Interest *interest = g_hash_table_lookup(leases->interests, &claim->flight);

    if (!interest) {
        interest = g_new(Interest, 1);
        *interest = (Interest){.flight = claim->flight, .waiting = g_ptr_array_new()};
        g_hash_table_insert(leases->interests, &interest->flight, interest);
    }
    interest->claims++;
    g_ptr_array_add(interest->waiting, claim);
    g_array_append_val(leases->wanted, claim->flight);
    return false;
}

static bool remove_claim(void *data)
{
    Claim *claim = data;
    Leases *leases = claim->leases;
    Interest *interest = g_hash_table_lookup(leases->interests, &claim->flight);

    g_ptr_array_remove(interest->waiting, claim);
    if (interest->held) {
        g_array_append_val(leases->yielded, claim->flight);
        interest->held = false;
    }
    if (--interest->claims == 0)
        g_hash_table_remove(leases->interests, &claim->flight);
    g_atomic_rc_box_release(claim);
    return false;
}

static void free_claim(Lease *lease)
{
    Claim *claim = (Claim *)lease;

    claim->granted = NULL;
    session_submit(claim->leases->session, remove_claim, claim);
}

Lease *leases_request(Leases *leases, Tag flight, LoopCall granted, void *data)
{
    if (!session_is_up(leases->session))
        return NULL;

    Claim *claim = g_atomic_rc_box_new(Claim);
    *claim = (Claim){{free_claim}, leases, flight, granted, data};
    session_submit(leases->session, add_claim, claim);
    return &claim->lease;
}

static void tell_granted(void *data)
{
    Claim *claim = data;

    if (claim->granted)
        claim->granted(claim->data);
}

static void grant(Leases *leases, Interest *interest)
{
    for (unsigned i = 0; i < interest->waiting->len; i++)
        courier_post(leases->courier, tell_granted,
                     g_atomic_rc_box_acquire(interest->waiting->pdata[i]), g_atomic_rc_box_release);
    g_ptr_array_set_size(interest->waiting, 0);
    interest->turns_missed = 0;
}

/* While the session lasts it holds this lock, which tells the others that we are alive. */
bool leases_greet(Leases *leases, GError **error)
{
    return postgres_run(
        leases->postgres,
        "WITH lapsed AS (DELETE FROM weir_leases WHERE flight IN (SELECT flight FROM"
        "    weir_leases WHERE ends < weir_now() FOR UPDATE SKIP LOCKED)) "
        "SELECT pg_try_advisory_lock($1)",
        VALUES(value_int(leases->instance)), error);
}

void leases_notice(Leases *leases, const char *payload)
{
    Tag flight = g_ascii_strtoll(payload, NULL, 10);
    Interest *interest = g_hash_table_lookup(leases->interests, &flight);

    if (interest && interest->waiting->len > 0) {
        interest->turns_missed++;
        g_array_append_val(leases->wanted, flight);
    }
}

/* Rows are locked in one order here and in take(), so that instances cannot deadlock. */
static bool yield(Leases *leases, GError **error)
{
    g_autofree char *flights = shared_array(leases->yielded);

    return postgres_run(leases->postgres,
                        "DELETE FROM weir_leases WHERE flight = ANY (ARRAY (SELECT flight"
                        "    FROM weir_leases WHERE flight = ANY ($1::bigint[]) AND instance = $2"
                        "    ORDER BY flight FOR UPDATE)) "
                        "RETURNING pg_notify('weir_cache', flight::text)::text",
                        VALUES(value_text(flights), value_int(leases->instance)), error);
}

static bool take(Leases *leases, GError **error)
{
    g_autofree char *flights = shared_array(leases->wanted);
    g_autoptr(PGresult) taken = postgres_query(
        leases->postgres,
        "INSERT INTO weir_leases AS old SELECT DISTINCT flight, $2, weir_now() + $3"
        "    FROM unnest($1::bigint[]) flight ORDER BY flight "
        "ON CONFLICT (flight) DO UPDATE SET instance = $2, ends = excluded.ends"
        "    WHERE old.instance = $2 OR old.ends < weir_now() OR old.ends > weir_now() + 2 * $3"
        "    OR pg_try_advisory_xact_lock_shared(old.instance) RETURNING flight",
        VALUES(value_text(flights), value_int(leases->instance), value_int(TERM.us)), error);

    for (int row = 0; row < PQntuples(taken); row++) {
        Interest *interest =
            g_hash_table_lookup(leases->interests, &(Tag){postgres_int(taken, row, 0)});
        interest->held = true;
        grant(leases, interest);
    }
    return taken != NULL;
}

static void want_all(Leases *leases)
{
    GHashTableIter walk;
    void *flight;

    g_array_set_size(leases->wanted, 0);
    for (g_hash_table_iter_init(&walk, leases->interests);
         g_hash_table_iter_next(&walk, &flight, NULL);)
        g_array_append_vals(leases->wanted, flight, 1);
    leases->next_renewal = mono_add(clock_mono(), RENEW_EVERY);
}

static void drop_unclaimed(Leases *leases)
{
    for (unsigned i = leases->wanted->len; i-- > 0;)
        if (!g_hash_table_contains(leases->interests, &g_array_index(leases->wanted, Tag, i)))
            g_array_remove_index_fast(leases->wanted, i);
}

Span leases_tend(Leases *leases)
{
    g_autoptr(GError) error = NULL;

    if (clock_mono().us >= leases->next_renewal.us || !postgres_is_connected(leases->postgres))
        want_all(leases);
    drop_unclaimed(leases);
    if ((leases->yielded->len > 0 && !yield(leases, &error)) ||
        (leases->wanted->len > 0 && !take(leases, &error)))
        session_note(leases->session, error);
    for (unsigned i = 0; i < leases->wanted->len; i++) {
        Interest *interest =
            g_hash_table_lookup(leases->interests, &g_array_index(leases->wanted, Tag, i));
        if (error || interest->turns_missed >= MOST_TURNS_MISSED)
            grant(leases, interest);
    }
    g_array_set_size(leases->yielded, 0);
    g_array_set_size(leases->wanted, 0);
    return g_hash_table_size(leases->interests) == 0
               ? SPAN_FOREVER
               : mono_since(leases->next_renewal, clock_mono());
}
