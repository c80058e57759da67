#include "store/postgres/removals.h"

#include "base/log.h"
#include "store/postgres/shared.h"
#include "sys/clock.h"
#include "sys/files.h"

enum { READ_STEP = 1000 };

#define SAVE_EVERY span_seconds(1)

struct Removals {
    Postgres *postgres;
    char *path;
    int64_t instance;
    void (*apply)(Change *removal, void *data);
    void *data;
    int64_t seen, saved;
    MonoTime next_save;
    GArray *unsent; /* tags; few, since nothing is fetched while the database is away */

    GMutex lock;
    GCond settled;
    unsigned unapplied;
};

Removals *removals_new(Postgres *postgres, const char *state, int64_t instance,
                       void (*apply)(Change *removal, void *data), void *data)
{
    Removals *removals = g_new(Removals, 1);
    g_autofree char *seen = NULL;

    *removals = (Removals){.postgres = postgres,
                           .path = g_build_filename(state, "cache.seen", NULL),
                           .instance = instance,
                           .apply = apply,
                           .data = data,
                           .unsent = g_array_new(FALSE, FALSE, sizeof(Tag))};
    g_mutex_init(&removals->lock);
    g_cond_init(&removals->settled);
    if (g_file_get_contents(removals->path, &seen, NULL, NULL))
        removals->seen = removals->saved = MAX(g_ascii_strtoll(seen, NULL, 10), 0);
    return removals;
}

static bool all_applied(Removals *removals)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&removals->lock);

    return removals->unapplied == 0;
}

/* If this fails, the next run only repeats some removals. */
static void save(Removals *removals)
{
    if (removals->seen == removals->saved || !all_applied(removals))
        return;

    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT "\n", removals->seen);
    files_update(removals->path, text_of(text), NULL);
    removals->saved = removals->seen;
    removals->next_save = mono_add(clock_mono(), SAVE_EVERY);
}

void removals_free(Removals *removals)
{
    save(removals);
    g_cond_clear(&removals->settled);
    g_mutex_clear(&removals->lock);
    g_array_unref(removals->unsent);
    g_free(removals->path);
    g_free(removals);
}

/* A purge if there is a filter. */
static void hand_over(Removals *removals, Tag url, Filter *filter)
{
    Change *removal = change_new(filter ? CHANGE_PURGE : CHANGE_FORGET, url, 0);

    removal->filter = filter;
    removal->from_elsewhere = true;
    g_mutex_lock(&removals->lock);
    removals->unapplied++;
    g_mutex_unlock(&removals->lock);
    removals->apply(removal, removals->data);
}

void removals_applied(Removals *removals)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&removals->lock);

    removals->unapplied--;
    g_cond_signal(&removals->settled);
}

void removals_await(Removals *removals)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&removals->lock);

    while (removals->unapplied > 0)
        g_cond_wait(&removals->settled, &removals->lock);
}

void removals_forget_locally(Removals *removals, Tag url)
{
    hand_over(removals, url, NULL);
}

static void drop_all(Removals *removals, int64_t last)
{
    hand_over(removals, 0, filter_new(0, NULL, NULL));
    removals->seen = last;
}

static const char *text_or_null(const PGresult *rows, int row, int column)
{
    return PQgetisnull(rows, row, column) ? NULL : postgres_bytes(rows, row, column).data;
}

static void follow(Removals *removals, const PGresult *rows, int row)
{
    int64_t number = postgres_int(rows, row, 0);
    Tag url = postgres_int(rows, row, 3);

    if (number != removals->seen + 1) {
        log_line("cache: this instance missed too many purges, so it drops its own copies");
        drop_all(removals, number);
        return;
    }
    removals->seen = number;
    if (postgres_int(rows, row, 1) == removals->instance)
        return;
    hand_over(removals, url,
              postgres_int(rows, row, 2)
                  ? filter_new(url, text_or_null(rows, row, 4), text_or_null(rows, row, 5))
                  : NULL);
}

bool removals_catch_up(Removals *removals, GError **error)
{
    for (;;) {
        g_autoptr(PGresult) rows =
            postgres_query(removals->postgres,
                           "SELECT number, instance, is_purge, url, glob, hosts FROM weir_removals "
                           "WHERE number > $1 ORDER BY number LIMIT $2",
                           VALUES(value_int(removals->seen), value_int(READ_STEP)), error);

        for (int row = 0; row < PQntuples(rows); row++)
            follow(removals, rows, row);
        if (PQntuples(rows) < READ_STEP)
            return rows != NULL;
    }
}

/* The NULL has a type, as a prepared statement's parameters keep the ones they first had. */
static Value blob_or_null(const char *text)
{
    return text ? value_blob(text, strlen(text)) : (Value){.kind = VALUE_BLOB};
}

/* The counter's row lock makes the numbers commit in order. Unlike a copy, this must be durable. */
static bool append(Removals *removals, bool is_purge, const Filter *filter, GError **error)
{
    return postgres_run(
        removals->postgres,
        "WITH next AS (UPDATE weir_cache SET last_removal = last_removal + 1"
        "        RETURNING last_removal AS number),"
        "    old AS (DELETE FROM weir_removals WHERE number <= (SELECT number FROM next) - $6) "
        "INSERT INTO weir_removals SELECT number, $1, weir_now(), $2 = 1, $3,"
        "    $4, $5 FROM next "
        "RETURNING pg_notify('weir_cache', '" REMOVALS_NOTICE "')::text,"
        "    set_config('synchronous_commit', 'on', true)",
        VALUES(value_int(removals->instance), value_int(is_purge), value_int(filter->url),
               blob_or_null(filter->glob), blob_or_null(filter->hosts), value_int(REMOVALS_KEPT)),
        error);
}

bool removals_announce(Removals *removals, const Filter *filter, GError **error)
{
    return append(removals, true, filter, error);
}

static bool send_unsent(Removals *removals, GError **error)
{
    for (GArray *unsent = removals->unsent; unsent->len > 0; g_array_remove_index_fast(unsent, 0)) {
        Filter filter = {.url = g_array_index(unsent, Tag, 0)};

        if (!postgres_run(removals->postgres, "BEGIN", NULL, error) ||
            !shared_forget(removals->postgres, filter.url, error) ||
            !append(removals, false, &filter, error) ||
            !postgres_run(removals->postgres, "COMMIT", NULL, error))
            return false;
    }
    return true;
}

bool removals_forget(Removals *removals, Tag url, GError **error)
{
    g_array_append_val(removals->unsent, url);
    return send_unsent(removals, error);
}

/* The first instance gives the fleet its own secret, and so keeps its copies. */
bool removals_greet(Removals *removals, Keyring *keyring, GError **error)
{
    Secret secret = *keyring_secret(keyring);
    g_autoptr(PGresult) row = postgres_query(
        removals->postgres,
        "INSERT INTO weir_cache VALUES (true, $1, 0) ON CONFLICT (only_row) DO UPDATE SET secret ="
        "    CASE length(weir_cache.secret) WHEN length($1) THEN weir_cache.secret ELSE $1 END "
        "RETURNING secret, last_removal, set_config('synchronous_commit', 'on', true)",
        VALUES(value_blob(&secret, sizeof secret)), error);

    if (!row)
        return false;

    int64_t last = postgres_int(row, 0, 1);
    if (memcmp(&secret, postgres_bytes(row, 0, 0).data, sizeof secret) != 0) {
        memcpy(&secret, postgres_bytes(row, 0, 0).data, sizeof secret);
        keyring_adopt(keyring, &secret);
        drop_all(removals, last);
    } else if (last < removals->seen) {
        log_line(
            "cache: the database has gone back in time, so this instance drops its own copies");
        drop_all(removals, last);
    }
    return send_unsent(removals, error) && removals_catch_up(removals, error);
}

bool removals_tend(Removals *removals, Span *wait, GError **error)
{
    bool sent = !postgres_is_connected(removals->postgres) || send_unsent(removals, error);

    if (clock_mono().us >= removals->next_save.us)
        save(removals);
    *wait = sent && removals->seen == removals->saved ? SPAN_FOREVER : SAVE_EVERY;
    return sent;
}
