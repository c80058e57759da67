/* A ledger's book in an SQLite file. */
#include "store/book.h"

#include "store/db.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT = 1 };

static const char schema[] =
    "CREATE TABLE secret (bytes BLOB NOT NULL);"
    "CREATE TABLE summary (one INTEGER PRIMARY KEY, number INTEGER, sum INTEGER, body BLOB);"
    "CREATE TABLE pages (number INTEGER PRIMARY KEY, written INTEGER, sum INTEGER, body BLOB)";

/* Only FULL syncs each commit. A short log is soon being overwritten, which syncs faster. */
static const char setup[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                            "PRAGMA wal_autocheckpoint = 128; PRAGMA journal_size_limit = 1048576;"
                            "PRAGMA cache_size = -256; PRAGMA cell_size_check = ON";

typedef struct {
    Book book;
    char *path;
    bool read_only;
    Db *db;
} SqliteBook;

static void close_book(Book *book)
{
    g_clear_pointer(&((SqliteBook *)book)->db, db_close);
}

static bool read_secret(Db *db, uint8_t secret[DIGEST_SECRET_SIZE], bool *found, GError **error)
{
    DbRows rows = db_query(db, "SELECT bytes FROM secret WHERE length(bytes) = ?",
                           VALUES(value_int(DIGEST_SECRET_SIZE)));

    *found = db_next(&rows) && db_bytes(&rows, 0).size == DIGEST_SECRET_SIZE;
    if (*found)
        memcpy(secret, db_bytes(&rows, 0).data, DIGEST_SECRET_SIZE);
    return db_finish(&rows, error);
}

static bool open_book(Book *book, uint8_t secret[DIGEST_SECRET_SIZE], GError **error)
{
    SqliteBook *self = (SqliteBook *)book;
    struct stat file;
    int persist = 1;
    bool found;

    if (self->read_only && (stat(self->path, &file) == 0 ? file.st_size == 0 : errno == ENOENT))
        return true;

    g_autoptr(Db) db = self->read_only ? db_open(self->path, DB_READ, NULL, error)
                                       : db_open(self->path, DB_WRITE, setup, error);
    if (!db)
        return false;
    /* Reading needs the -shm file, for which a full disk would have no room at the next start. */
    sqlite3_file_control(db_handle(db), "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    if (!db_require_format(db, FORMAT, self->read_only ? NULL : schema, error) ||
        !read_secret(db, secret, &found, error))
        return false;
    if (!found && !self->read_only &&
        !db_run(db, "INSERT INTO secret VALUES (?)", VALUES(value_blob(secret, DIGEST_SECRET_SIZE)),
                error))
        return false;
    self->db = g_steal_pointer(&db);
    return true;
}

static bool was_unlinked(const SqliteBook *self)
{
    g_autofree char *log = g_strconcat(self->path, "-wal", NULL);
    struct stat file;
    int moved = 0;

    sqlite3_file_control(db_handle(self->db), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved || stat(log, &file) != 0;
}

/* Commits to an unlinked file succeed, and are lost. */
static bool is_open(Book *book)
{
    const SqliteBook *self = (SqliteBook *)book;

    return self->db && !was_unlinked(self);
}

static void free_book(Book *book)
{
    close_book(book);
    g_free(((SqliteBook *)book)->path);
    g_free(book);
}

static Row row_of(DbRows *rows)
{
    Text body = db_bytes(rows, 2);

    return (Row){db_int(rows, 0), (uint32_t)db_int(rows, 1),
                 .body = g_bytes_new(body.data, body.size)};
}

static bool read_summary(Book *book, Row *summary, GError **error)
{
    Db *db = ((SqliteBook *)book)->db;

    if (!db)
        return true;

    DbRows rows = db_query(db, "SELECT number, sum, body FROM summary", NULL);
    if (db_next(&rows))
        *summary = row_of(&rows);
    return db_finish(&rows, error);
}

static bool read_pages(Book *book, int64_t after, int64_t before, int64_t limit, GArray *pages,
                       GError **error)
{
    Db *db = ((SqliteBook *)book)->db;

    if (!db)
        return true;

    DbRows rows = db_query(db,
                           "SELECT number, sum, body FROM pages WHERE number > ? AND number < ? "
                           "ORDER BY number DESC LIMIT ?",
                           VALUES(value_int(after), value_int(before), value_int(limit)));
    while (db_next(&rows)) {
        Row row = row_of(&rows);

        g_array_append_val(pages, row);
    }
    return db_finish(&rows, error);
}

static bool write_summary(Db *db, const Row *summary, GError **error)
{
    return db_run(db, "REPLACE INTO summary VALUES (1, ?, ?, ?)",
                  VALUES(value_int(summary->number), value_int(summary->sum), row_body(summary)),
                  error) &&
           db_run(db,
                  "DELETE FROM pages WHERE number <= min(?1, (SELECT min(number) FROM pages) + ?2, "
                  "max(?1 - ?3, (SELECT number - 1 FROM pages WHERE written >= ?4 "
                  "ORDER BY number LIMIT 1)))",
                  VALUES(value_int(summary->number), value_int(BOOK_PRUNED_AT_ONCE),
                         value_int(BOOK_PAGES_KEPT),
                         value_int(summary->written.us - BOOK_TIME_KEPT.us)),
                  error);
}

static bool append(Book *book, Row *rows, guint count, const Row *summary, GError **error)
{
    Db *db = ((SqliteBook *)book)->db;
    bool written = db_run(db, "BEGIN IMMEDIATE", NULL, error);

    for (guint i = 0; written && i < count; i++)
        written = db_run(db, "INSERT INTO pages VALUES (?, ?, ?, ?)",
                         VALUES(value_int(rows[i].number), value_int(rows[i].written.us),
                                value_int(rows[i].sum), row_body(&rows[i])),
                         error);
    if (written && (!summary || write_summary(db, summary, error)) &&
        db_run(db, "COMMIT", NULL, error))
        return true;
    db_rollback(db);
    /* One flipped bit in the header makes SQLite take a file for read-only, for good. */
    if (error && sqlite3_db_readonly(db_handle(db), "main") == 1 && access(book->name, W_OK) == 0)
        (*error)->code = ERROR_DAMAGED;
    return false;
}

/* The last damaged ledger is kept, with its log, for whoever wants to know what happened. */
static bool set_aside(Book *book, GError **error)
{
    static const char *const suffixes[] = {"-wal", ""};
    const SqliteBook *self = (SqliteBook *)book;
    g_autofree char *aside = g_strconcat(self->path, ".damaged", NULL);

    db_delete(aside);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *from = g_strconcat(self->path, suffixes[i], NULL);
        g_autofree char *to = g_strconcat(aside, suffixes[i], NULL);

        if (rename(from, to) != 0 && errno != ENOENT && errno != ENOSPC)
            return error_set_errno(error, "cannot set %s aside", from);
    }
    db_delete(self->path);
    return true;
}

Book *book_new_sqlite(const char *state, bool read_only)
{
    SqliteBook *self = g_new0(SqliteBook, 1);

    self->path = g_build_filename(state, "ledger.db", NULL);
    self->read_only = read_only;
    self->book = (Book){.name = self->path,
                        .open = open_book,
                        .is_open = is_open,
                        .close = close_book,
                        .free = free_book,
                        .read_summary = read_summary,
                        .read = read_pages,
                        .append = append,
                        .set_aside = set_aside};
    return &self->book;
}
