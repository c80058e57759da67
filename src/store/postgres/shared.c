#include "store/postgres/shared.h"

#include "sys/clock.h"

enum { PURGE_STEP = 2000 };

/*
 * weir_usage is a list of changes to the total size, so that writers need not queue for one row.
 * weir_now() is when the transaction began, in microseconds.
 */
static const char schema[] =
    "CREATE OR REPLACE FUNCTION weir_now() RETURNS bigint STABLE LANGUAGE sql"
    "    AS 'SELECT (extract(epoch FROM now()) * 1000000)::bigint';"
    "CREATE TABLE weir_cache (only_row boolean PRIMARY KEY, secret bytea NOT NULL,"
    "    last_removal bigint NOT NULL);"
    "CREATE TABLE weir_copies (id bigserial PRIMARY KEY, url bigint, variant bigint, parent bigint,"
    "    costly boolean, whole boolean, weight bigint, sent bigint, stored bigint, expires bigint,"
    "    name bytea, head bytea);"
    "CREATE INDEX ON weir_copies (url);"
    "CREATE INDEX ON weir_copies (parent) WHERE parent != 0;"
    "CREATE INDEX ON weir_copies (expires);"
    "CREATE INDEX ON weir_copies (costly, id);"
    "CREATE TABLE weir_pieces (copy bigint REFERENCES weir_copies ON DELETE CASCADE, start bigint,"
    "    bytes bytea, PRIMARY KEY (copy, start));"
    "ALTER TABLE weir_pieces ALTER bytes SET STORAGE EXTERNAL;"
    "CREATE TABLE weir_usage (bytes bigint);"
    "CREATE OR REPLACE FUNCTION weir_weigh() RETURNS trigger LANGUAGE plpgsql AS"
    "    'BEGIN INSERT INTO weir_usage VALUES (coalesce(NEW.weight, -OLD.weight)); RETURN NULL; "
    "END';"
    "CREATE TRIGGER weigh AFTER INSERT OR DELETE ON weir_copies"
    "    FOR EACH ROW EXECUTE FUNCTION weir_weigh();"
    "CREATE TABLE weir_removals (number bigint PRIMARY KEY, instance bigint, made bigint,"
    "    is_purge boolean, url bigint, glob bytea, hosts bytea);"
    "CREATE INDEX ON weir_removals (url, made);"
    "CREATE UNLOGGED TABLE weir_leases (flight bigint PRIMARY KEY, instance bigint, ends bigint)";

/* A copy that a crash of the server loses is still on the disk of the instance that fetched it. */
const Component shared_component = {"cache", 1, schema,
                                    "SET synchronous_commit = off; LISTEN weir_cache"};

static bool insert_head(Postgres *postgres, Upload *upload, GError **error)
{
    const Change *put = upload->put;
    const Copy *copy = &put->entry->copy;
    Text head = text_of_bytes(put->record.head);
    /* Read after BEGIN, so that any delay makes the copy seem older and never younger. */
    Span age = moment_age(copy->sent, clock_moment());
    g_autoptr(PGresult) inserted = postgres_query(
        postgres,
        "INSERT INTO weir_copies (url, variant, parent, costly, whole, weight, sent, stored,"
        "    expires, name, head) SELECT $1, $2, $3, $4 = 1, false, $5, weir_now() - $6, "
        "weir_now(),"
        "    weir_now() - $6 + $7, $8, $9 "
        "WHERE NOT EXISTS (SELECT FROM weir_removals"
        "    WHERE url = $1 AND made > weir_now() - $6 AND instance != $10) RETURNING id",
        VALUES(value_int(put->label.url), value_int(tag_of_variant(copy)),
               value_int(put->label.parent), value_int(copy->is_costly),
               value_int(spool_size(put->entry->body) + (int64_t)head.size + 512),
               value_int(age.us), value_int(wall_since(put->expires, copy->sent.wall).us),
               value_blob(put->label.name, strlen(put->label.name)),
               value_blob(head.data, head.size), value_int(upload->instance)),
        error);

    if (!inserted)
        return false;
    upload->outdated = upload->finished = PQntuples(inserted) == 0;
    upload->id = upload->outdated ? 0 : postgres_int(inserted, 0, 0);
    return true;
}

static bool insert_piece(Postgres *postgres, Upload *upload, GError **error)
{
    Spool *body = upload->put->entry->body;
    size_t size = (size_t)MIN(spool_size(body) - upload->offset, SHARED_PIECE_SIZE);
    g_autoptr(GBytes) piece = record_body(&upload->put->record, body, upload->offset, size);

    if (!piece)
        return error_set(error, ERROR_DAMAGED, "a body can no longer be read");

    g_autoptr(PGresult) inserted = postgres_query(
        postgres,
        "INSERT INTO weir_pieces SELECT id, $2, $3 FROM weir_copies WHERE id = $1 FOR KEY SHARE "
        "RETURNING start",
        VALUES(value_int(upload->id), value_int(upload->offset),
               value_blob(g_bytes_get_data(piece, NULL), size)),
        error);
    upload->offset += (int64_t)size;
    upload->finished = PQntuples(inserted) == 0 || upload->offset == spool_size(body);
    return inserted != NULL;
}

static bool publish(Postgres *postgres, const Upload *upload, GError **error)
{
    return postgres_run(
        postgres,
        "WITH new AS (UPDATE weir_copies SET whole = true WHERE id = $1 RETURNING url, variant, "
        "sent)"
        "DELETE FROM weir_copies old USING new WHERE old.url = new.url AND old.id != $1 AND ("
        "    old.variant = new.variant AND old.sent <= new.sent OR old.id IN (SELECT id"
        "    FROM weir_copies WHERE url = $2 AND id != $1 ORDER BY sent DESC OFFSET $3))",
        VALUES(value_int(upload->id), value_int(upload->put->label.url),
               value_int(CACHE_VARIANT_LIMIT - 1)),
        error);
}

bool shared_upload(Postgres *postgres, Upload *upload, GError **error)
{
    return postgres_run(postgres, "BEGIN", NULL, error) &&
           (upload->id || insert_head(postgres, upload, error)) &&
           (upload->outdated || (insert_piece(postgres, upload, error) &&
                                 (!upload->finished || publish(postgres, upload, error)))) &&
           postgres_run(postgres, "COMMIT", NULL, error);
}

/* A copy stored in the future shows that the database's clock stepped back, and has no known age.
 */
PGresult *shared_offers(Postgres *postgres, Tag url, GError **error)
{
    return postgres_query(postgres,
                          "SELECT id, url, parent, name, head, weir_now() - sent FROM weir_copies "
                          "WHERE url = $1 AND whole AND stored <= weir_now() ORDER BY sent DESC",
                          VALUES(value_int(url)), error);
}

static Label read_label(const PGresult *rows, int row)
{
    return (Label){postgres_int(rows, row, 0), postgres_int(rows, row, 1),
                   postgres_int(rows, row, 2), (char *)postgres_bytes(rows, row, 3).data};
}

Offer shared_offer(const PGresult *offers, int row)
{
    return (Offer){
        read_label(offers, row), postgres_bytes(offers, row, 4), {postgres_int(offers, row, 5)}};
}

PGresult *shared_piece(Postgres *postgres, int64_t id, int64_t offset, GError **error)
{
    return postgres_query(postgres, "SELECT bytes FROM weir_pieces WHERE copy = $1 AND start = $2",
                          VALUES(value_int(id), value_int(offset)), error);
}

bool shared_forget(Postgres *postgres, Tag url, GError **error)
{
    return postgres_run(postgres, "DELETE FROM weir_copies WHERE url = $1", VALUES(value_int(url)),
                        error);
}

char *shared_array(const GArray *numbers)
{
    GString *text = g_string_new("{");

    for (unsigned i = 0; i < numbers->len; i++)
        g_string_append_printf(text, "%s%" G_GINT64_FORMAT, i ? "," : "",
                               g_array_index(numbers, int64_t, i));
    return g_string_free(g_string_append_c(text, '}'), FALSE);
}

static PGresult *list_candidates(Postgres *postgres, Tag url, int64_t cursor, GError **error)
{
    if (!url)
        return postgres_query(
            postgres,
            "SELECT id, url, parent, name FROM weir_copies WHERE id > $1 ORDER BY id LIMIT $2",
            VALUES(value_int(cursor), value_int(PURGE_STEP)), error);
    return postgres_query(postgres,
                          "SELECT id, url, parent, name FROM weir_copies WHERE id + 0 > $1 AND "
                          "(url = $3 OR parent != 0 AND parent = $3) ORDER BY id + 0 LIMIT $2",
                          VALUES(value_int(cursor), value_int(PURGE_STEP), value_int(url)), error);
}

bool shared_purge(Postgres *postgres, const Filter *filter, int64_t *cursor, int64_t *count,
                  GError **error)
{
    g_autoptr(PGresult) candidates = list_candidates(postgres, filter->url, *cursor, error);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    int rows = PQntuples(candidates);

    if (!candidates)
        return false;
    for (int row = 0; row < rows; row++) {
        Label label = read_label(candidates, row);
        if (filter_selects(filter, &label))
            g_array_append_val(ids, label.id);
    }
    *cursor = rows < PURGE_STEP ? -1 : postgres_int(candidates, rows - 1, 0);
    *count += ids->len;

    g_autofree char *array = shared_array(ids);
    return postgres_run(postgres, "DELETE FROM weir_copies WHERE id = ANY ($1::bigint[])",
                        VALUES(value_text(array)), error);
}

bool shared_evict(Postgres *postgres, int64_t bound, bool *more, GError **error)
{
    g_autoptr(PGresult) total = postgres_query(
        postgres,
        "WITH parts AS (DELETE FROM weir_usage RETURNING bytes) "
        "INSERT INTO weir_usage SELECT coalesce(sum(bytes), 0) FROM parts RETURNING bytes",
        NULL, error);

    *more = false;
    if (!total || postgres_int(total, 0, 0) <= bound)
        return total != NULL;

    g_autoptr(PGresult) evicted = postgres_query(
        postgres,
        "DELETE FROM weir_copies WHERE id = ANY (ARRAY (SELECT id FROM ("
        "    SELECT id, sum(weight) OVER (ORDER BY class, id) - weight AS ahead FROM ("
        "        (SELECT id, weight, 0 AS class FROM weir_copies WHERE expires < weir_now()"
        "            ORDER BY expires LIMIT 500) UNION ALL"
        "        (SELECT id, weight, 1 + costly::int FROM weir_copies WHERE expires >= weir_now()"
        "            ORDER BY costly, id LIMIT 500)) candidates"
        "    ORDER BY class, id LIMIT 500) ranked WHERE ahead < $1)) RETURNING id",
        VALUES(value_int(postgres_int(total, 0, 0) - bound)), error);
    *more = PQntuples(evicted) > 0;
    return evicted != NULL;
}
