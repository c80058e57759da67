/*
 * A ledger's book in PostgreSQL, shared by any number of instances.
 *
 * A page is added by one statement that takes the next number under the lock of a single row. So
 * pages become visible in order, and no client can hold the lock while it is stopped.
 */
#include "store/book.h"

#include "store/postgres/connection.h"

static const Component component = {
    "ledger",
    1,
    "CREATE TABLE weir_ledger (one boolean PRIMARY KEY DEFAULT true CHECK (one),"
    "  secret bytea NOT NULL);"
    "CREATE TABLE weir_ledger_head (number bigint NOT NULL) WITH (fillfactor = 10);"
    "INSERT INTO weir_ledger_head VALUES (0);"
    "CREATE TABLE weir_ledger_summary (one boolean PRIMARY KEY DEFAULT true CHECK (one),"
    "  number bigint NOT NULL, sum bigint NOT NULL, body bytea NOT NULL);"
    "CREATE TABLE weir_ledger_pages (number bigint PRIMARY KEY,"
    "  written timestamptz NOT NULL DEFAULT now(), sum bigint NOT NULL, body bytea NOT NULL)",
    /* A server that is set to acknowledge commits before they are durable must not for these. */
    "LISTEN weir_ledger; SELECT set_config('synchronous_commit', 'on', false)"
    "  WHERE current_setting('synchronous_commit') = 'off'",
};

typedef struct {
    Book book;
    Postgres *postgres;
} PostgresBook;

static Postgres *postgres_of(Book *book)
{
    return ((PostgresBook *)book)->postgres;
}

static bool open_book(Book *book, uint8_t secret[DIGEST_SECRET_SIZE], GError **error)
{
    Postgres *postgres = postgres_of(book);

    if (!postgres_connect(postgres, error) ||
        !postgres_run(postgres,
                      "INSERT INTO weir_ledger (secret) VALUES ($1) ON CONFLICT DO NOTHING",
                      VALUES(value_blob(secret, DIGEST_SECRET_SIZE)), error))
        return false;

    g_autoptr(PGresult) result =
        postgres_query(postgres, "SELECT secret FROM weir_ledger", NULL, error);
    if (result && PQntuples(result) == 1) {
        Text found = postgres_bytes(result, 0, 0);

        memset(secret, 0, DIGEST_SECRET_SIZE);
        memcpy(secret, found.data, MIN(found.size, DIGEST_SECRET_SIZE));
    }
    return result != NULL;
}

static bool is_open(Book *book)
{
    return postgres_is_connected(postgres_of(book));
}

static void close_book(Book *book)
{
    postgres_disconnect(postgres_of(book));
}

static void free_book(Book *book)
{
    postgres_free(postgres_of(book));
    g_free(book);
}

static Row row_of(const PGresult *result, int row)
{
    Text body = postgres_bytes(result, row, 2);

    return (Row){postgres_int(result, row, 0), (uint32_t)postgres_int(result, row, 1),
                 .body = g_bytes_new(body.data, body.size)};
}

static bool read_summary(Book *book, Row *summary, GError **error)
{
    g_autoptr(PGresult) result = postgres_query(
        postgres_of(book), "SELECT number, sum, body FROM weir_ledger_summary", NULL, error);

    if (result && PQntuples(result) > 0)
        *summary = row_of(result, 0);
    return result != NULL;
}

static bool read_pages(Book *book, int64_t after, int64_t before, int64_t limit, GArray *rows,
                       GError **error)
{
    g_autoptr(PGresult) result =
        postgres_query(postgres_of(book),
                       "SELECT number, sum, body FROM weir_ledger_pages "
                       "WHERE number > $1 AND number < $2 ORDER BY number DESC LIMIT $3",
                       VALUES(value_int(after), value_int(before), value_int(limit)), error);

    for (int i = 0; result && i < PQntuples(result); i++) {
        Row row = row_of(result, i);

        g_array_append_val(rows, row);
    }
    return result != NULL;
}

static bool add_page(Postgres *postgres, Row *row, GError **error)
{
    g_autoptr(PGresult) result = postgres_query(
        postgres,
        "WITH head AS (UPDATE weir_ledger_head SET number = number + 1 RETURNING number) "
        "INSERT INTO weir_ledger_pages (number, sum, body) SELECT number, $1, $2 FROM head "
        "RETURNING number, pg_notify('weir_ledger', number::text)",
        VALUES(value_int(row->sum), row_body(row)), error);

    if (!result)
        return false;
    if (PQntuples(result) != 1)
        return error_set(error, ERROR_SYSTEM,
                         "the table weir_ledger_head is empty; drop weir's tables to begin anew");
    row->number = postgres_int(result, 0, 0);
    return true;
}

static bool write_summary(Postgres *postgres, const Row *summary, GError **error)
{
    return postgres_run(
               postgres,
               "INSERT INTO weir_ledger_summary AS old (number, sum, body) "
               "VALUES ($1, $2, $3) ON CONFLICT (one) DO UPDATE "
               "SET number = $1, sum = $2, body = $3 WHERE old.number <= $1 "
               "OR old.number >= (SELECT number FROM weir_ledger_head)",
               VALUES(value_int(summary->number), value_int(summary->sum), row_body(summary)),
               error) &&
           postgres_run(
               postgres,
               "DELETE FROM weir_ledger_pages WHERE number <= least($1, "
               "(SELECT min(number) FROM weir_ledger_pages) + $2, greatest($1 - $3, "
               "(SELECT number - 1 FROM weir_ledger_pages "
               "WHERE written >= now() - $4 * interval '1 second' ORDER BY number LIMIT 1)))",
               VALUES(value_int(summary->number), value_int(BOOK_PRUNED_AT_ONCE),
                      value_int(BOOK_PAGES_KEPT), value_int(span_floor_seconds(BOOK_TIME_KEPT))),
               error);
}

static bool append(Book *book, Row *rows, guint count, const Row *summary, GError **error)
{
    for (guint i = 0; i < count; i++)
        if (!add_page(postgres_of(book), &rows[i], error))
            return false;
    return !summary || write_summary(postgres_of(book), summary, error);
}

static bool has_news(Postgres *postgres, int64_t seen)
{
    bool news = false;

    for (char *number; (number = postgres_next_notification(postgres)); g_free(number))
        news = news || g_ascii_strtoll(number, NULL, 10) > seen;
    return news || !postgres_is_connected(postgres);
}

static bool wait_for_news(Book *book, int64_t seen)
{
    if (has_news(postgres_of(book), seen))
        return true;
    postgres_wait(postgres_of(book), span_hours(1));
    return has_news(postgres_of(book), seen);
}

static void wake(Book *book)
{
    postgres_wake(postgres_of(book));
}

Book *book_new_postgres(const char *url, GError **error)
{
    Postgres *postgres = postgres_new(url, &component, error);

    if (!postgres)
        return NULL;

    PostgresBook *self = g_new(PostgresBook, 1);
    self->postgres = postgres;
    self->book = (Book){.name = "the database's ledger",
                        .shared = true,
                        .open = open_book,
                        .is_open = is_open,
                        .close = close_book,
                        .free = free_book,
                        .read_summary = read_summary,
                        .read = read_pages,
                        .append = append,
                        .wait = wait_for_news,
                        .wake = wake};
    return &self->book;
}
