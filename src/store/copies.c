#include "store/copies.h"

enum {
    FORMAT = 1,
    ROW_OVERHEAD = 512,
    ROWS_AT_ONCE = 512, /* so that no eviction or purge keeps a write waiting for long */
};

#define IN_FILE "size > 1048576"
#define ROW "SELECT id, size, url, variant"
#define ROW_AND_LABEL ROW ", parent, name"

G_STATIC_ASSERT(SPOOL_MEMORY_LIMIT == 1048576);

/* Times are microseconds since 1970. The blobs come last, so that scans need not read them. */
static const char schema[] =
    "CREATE TABLE copies (id INTEGER PRIMARY KEY, size INTEGER, url INTEGER, variant INTEGER,"
    "    parent INTEGER, costly INTEGER, status INTEGER, sent INTEGER, expires INTEGER, name TEXT,"
    "    head BLOB, body BLOB);"
    "CREATE INDEX by_url ON copies (url);"
    "CREATE INDEX by_parent ON copies (parent) WHERE parent != 0;"
    "CREATE INDEX by_expiry ON copies (expires);"
    "CREATE INDEX by_cost ON copies (costly);"
    "CREATE INDEX in_files ON copies (size) WHERE " IN_FILE;

/*
 * A commit outlives the process at once, and a power cut by the next checkpoint. Making the file
 * needs no sync, as a torn one is just made again.
 */
Db *copies_open_for_writing(const char *path, GError **error)
{
    g_autoptr(Db) db = db_open(path, DB_OWN,
                               "PRAGMA synchronous = OFF; PRAGMA cell_size_check = ON;"
                               "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY",
                               error);
    int64_t pages;

    if (!db || !db_get_int(db, "PRAGMA page_count", NULL, &pages, error))
        return NULL;
    if (pages == 0 &&
        !db_script(db, "PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL", error))
        return NULL;
    if (!db_require_format(db, FORMAT, schema, error) ||
        !db_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL", error))
        return NULL;
    return g_steal_pointer(&db);
}

Db *copies_open_for_reading(const char *path, DbMode mode, GError **error)
{
    g_autoptr(Db) db = db_open(path, mode,
                               "PRAGMA query_only = ON; PRAGMA cell_size_check = ON;"
                               "PRAGMA cache_size = -1024",
                               error);

    return db && db_require_format(db, FORMAT, NULL, error) ? g_steal_pointer(&db) : NULL;
}

static Row read_row(DbRows *rows)
{
    return (Row){db_int(rows, 0), db_int(rows, 1), db_int(rows, 2), db_int(rows, 3)};
}

static Label read_label(DbRows *rows)
{
    return (Label){db_int(rows, 0), db_int(rows, 2), db_int(rows, 4), (char *)db_text(rows, 5)};
}

/* Small bodies come with their heads. Others are read only once they are known to be wanted. */
static Entry *read_entry(Db *db, const Choice *choice, Text with_head)
{
    if ((int64_t)with_head.size == choice->proof.size)
        return choice_open(choice, with_head);

    DbRows rows =
        db_query(db, "SELECT body FROM copies WHERE id = ?", VALUES(value_int(choice->label.id)));
    Entry *entry = db_next(&rows) ? choice_open(choice, db_bytes(&rows, 0)) : NULL;
    db_finish(&rows, NULL);
    return entry;
}

bool copies_choose(Db *db, Choice *choice, Entry **entry, int64_t *damaged, GError **error)
{
    DbRows rows = db_query(db,
                           ROW_AND_LABEL ", head, CASE WHEN size <= 3072 THEN body END "
                                         "FROM copies WHERE url = ? ORDER BY id DESC",
                           VALUES(value_int(tag_of(choice->lookup->key.url))));

    while (!choice->plain && db_next(&rows)) {
        Label label = read_label(&rows);
        Verdict verdict = choice_consider(choice, &label, db_bytes(&rows, 6));

        if (verdict == RECORD_CHOSEN && choice->proof.size <= SPOOL_MEMORY_LIMIT) {
            *entry = read_entry(db, choice, db_bytes(&rows, 7));
            if (!*entry)
                verdict = RECORD_DAMAGED;
        }
        if (verdict == RECORD_DAMAGED) {
            *damaged = label.id;
            choice_clear(choice);
        }
    }
    return db_finish(&rows, error);
}

bool copies_list(Db *db, unsigned limit, GPtrArray *listings, GError **error)
{
    DbRows rows = db_query(
        db, "SELECT name, status, size, sent, expires FROM copies ORDER BY id DESC LIMIT ?",
        VALUES(value_int(limit)));

    while (db_next(&rows)) {
        Listing listing = {g_utf8_make_valid(db_text(&rows, 0), -1),
                           (int)db_int(&rows, 1),
                           db_int(&rows, 2),
                           {db_int(&rows, 3)},
                           {db_int(&rows, 4)}};
        g_ptr_array_add(listings, g_memdup2(&listing, sizeof listing));
    }
    return db_finish(&rows, error);
}

static bool collect(DbRows rows, GArray *found, GError **error)
{
    while (db_next(&rows))
        g_array_append_vals(found, (Row[]){read_row(&rows)}, 1);
    return db_finish(&rows, error);
}

bool copies_of_url(Db *db, Tag url, GArray *rows, GError **error)
{
    return collect(
        db_query(db, ROW " FROM copies WHERE url = ? ORDER BY id DESC", VALUES(value_int(url))),
        rows, error);
}

bool copies_in_files(Db *db, GArray *rows, GError **error)
{
    return collect(db_query(db, ROW " FROM copies INDEXED BY in_files WHERE " IN_FILE, NULL), rows,
                   error);
}

static bool collect_some(DbRows rows, int64_t bytes, GArray *found, GError **error)
{
    while (bytes > 0 && found->len < ROWS_AT_ONCE && db_next(&rows)) {
        Row row = read_row(&rows);
        g_array_append_val(found, row);
        bytes -= CLAMP(row.size, 0, bytes) + ROW_OVERHEAD;
    }
    return db_finish(&rows, error);
}

bool copies_to_evict(Db *db, WallTime now, int64_t bytes, GArray *rows, GError **error)
{
    static const char stale[] = ROW " FROM copies WHERE expires < ? ORDER BY expires";
    static const char oldest[] = ROW " FROM copies WHERE costly = ? ORDER BY id";

    if (!collect_some(db_query(db, stale, VALUES(value_int(now.us))), bytes, rows, error))
        return false;
    for (int costly = 0; costly <= 1 && rows->len == 0; costly++)
        if (!collect_some(db_query(db, oldest, VALUES(value_int(costly))), bytes, rows, error))
            return false;
    return true;
}

bool copies_to_purge(Db *db, Change *purge, GArray *found, GError **error)
{
    static const char by_url[] =
        ROW_AND_LABEL " FROM copies WHERE url = ?1 AND id > ?2 UNION ALL " ROW_AND_LABEL
                      " FROM copies WHERE parent != 0 AND parent = ?1 AND id > ?2 ORDER BY id";
    static const char all[] = ROW_AND_LABEL " FROM copies WHERE id > ?2 ORDER BY id";
    DbRows rows = db_query(db, purge->filter->url ? by_url : all,
                           VALUES(value_int(purge->filter->url), value_int(purge->cursor)));

    for (int seen = 0; seen < ROWS_AT_ONCE; seen++) {
        if (!db_next(&rows) || db_int(&rows, 0) > purge->label.id) {
            purge->cursor = purge->label.id;
            break;
        }
        Label label = read_label(&rows);
        purge->cursor = MAX(purge->cursor + 1, label.id); /* on, even if damage upsets the order */
        if (filter_selects(purge->filter, &label))
            g_array_append_vals(found, (Row[]){read_row(&rows)}, 1);
    }
    return db_finish(&rows, error);
}

bool copies_insert(Db *db, const Change *put, Text body, GError **error)
{
    const Label *label = &put->label;
    const Copy *copy = &put->entry->copy;
    Text head = text_of_bytes(put->record.head);

    return db_run(db, "INSERT INTO copies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  VALUES(value_int(label->id), value_int(spool_size(put->entry->body)),
                         value_int(label->url), value_int(tag_of_variant(copy)),
                         value_int(label->parent), value_int(copy->is_costly),
                         value_int(copy->status), value_int(copy->sent.wall.us),
                         value_int(put->expires.us), value_text(label->name),
                         value_blob(head.data, head.size), value_blob(body.data, body.size)),
                  error);
}

bool copies_delete(Db *db, int64_t id, GError **error)
{
    if (!db_run(db, "DELETE FROM copies WHERE id = ?", VALUES(value_int(id)), error))
        return false;
    return sqlite3_changes(db_handle(db)) == 1 ||
           error_set(error, ERROR_DAMAGED, "cache.db: an index names a copy that is not there");
}

bool copies_count(Db *db, int64_t *count, GError **error)
{
    return db_get_int(db, "SELECT count(*) FROM copies INDEXED BY by_cost", NULL, count, error);
}

bool copies_last_id(Db *db, int64_t *id, GError **error)
{
    if (!db_get_int(db, "SELECT max(id) FROM copies", NULL, id, error))
        return false;
    return *id < INT64_MAX / 2 || error_set(error, ERROR_DAMAGED, "cache.db: an id is absurd");
}
