#include "store/db.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MS = 1000 };

struct Db {
    sqlite3 *handle;
    char *path;
    GHashTable *statements; /* by the address of their SQL */
};

static ErrorCode classify(Db *db, int result)
{
    int cause = sqlite3_system_errno(db->handle);

    switch (result & 0xff) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
        return ERROR_DAMAGED;
    case SQLITE_FULL:
    case SQLITE_READONLY:
        return ERROR_NO_SPACE;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return ERROR_BUSY;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        if (cause == ENOSPC || cause == EDQUOT || cause == EROFS || cause == EFBIG)
            return ERROR_NO_SPACE;
        return result == SQLITE_IOERR_SHORT_READ ? ERROR_DAMAGED : ERROR_SYSTEM;
    default:
        return ERROR_SYSTEM;
    }
}

static bool check(Db *db, int result, GError **error)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;
    return error_set(error, classify(db, result), "%s: %s", db->path, sqlite3_errmsg(db->handle));
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

/*
 * SQLite would make the file readable by all. An existing one is left unopened, since closing any
 * descriptor of a file drops all the process's locks on it.
 */
static void create_privately(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0)
        close(fd);
}

/* Its statistics put one lock around every allocation of every thread. */
static void *configure_library(void *unused G_GNUC_UNUSED)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    return NULL;
}

Db *db_open(const char *path, DbMode mode, const char *setup, GError **error)
{
    static GOnce configured = G_ONCE_INIT;
    g_autoptr(Db) db = g_new0(Db, 1);
    bool writes = mode == DB_WRITE || mode == DB_OWN;
    int flags = SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE |
                (writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY);
    const char *vfs = mode == DB_OWN ? "unix-excl" : mode == DB_PEEK ? "unix-none" : NULL;

    g_once(&configured, configure_library, NULL);
    db->path = g_strdup(path);
    db->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    if (writes)
        create_privately(path);
    if (!check(db, sqlite3_open_v2(path, &db->handle, flags, vfs), error))
        return NULL;
    sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
    if (mode == DB_PEEK) {
        sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        if (!db_script(db, "PRAGMA locking_mode = EXCLUSIVE", error))
            return NULL;
    }
    if (setup && !db_script(db, setup, error))
        return NULL;
    return g_steal_pointer(&db);
}

void db_close(Db *db)
{
    g_hash_table_unref(db->statements);
    sqlite3_close(db->handle);
    g_free(db->path);
    g_free(db);
}

static int32_t format_check(int64_t version)
{
    const uint32_t weir = 0x77656972, odd = 0x9e3779b1;

    return (int32_t)((weir ^ (uint32_t)(version - 1) * odd) & INT32_MAX);
}

static bool create_format(Db *db, unsigned version, const char *schema, GError **error)
{
    g_autofree char *sql =
        g_strdup_printf("BEGIN; %s; PRAGMA user_version = %u; PRAGMA application_id = %d; COMMIT",
                        schema, version, format_check(version));

    if (db_script(db, sql, error))
        return true;
    db_rollback(db);
    return false;
}

bool db_require_format(Db *db, unsigned version, const char *schema, GError **error)
{
    int64_t found, id, tables;

    if (!db_get_int(db, "PRAGMA user_version", NULL, &found, error) ||
        !db_get_int(db, "PRAGMA application_id", NULL, &id, error) ||
        !db_get_int(db, "SELECT count(*) FROM sqlite_schema", NULL, &tables, error))
        return false;
    if (found == 0 && tables == 0 && schema)
        return create_format(db, version, schema, error);
    if (id != format_check(found) || found < version)
        return error_set(error, ERROR_DAMAGED, "%s: not in a format of weir's", db->path);
    if (found > version)
        return error_set(error, ERROR_TOO_NEW,
                         "%s has format %" G_GINT64_FORMAT " and this weir knows only %u; "
                         "upgrade weir, or use another state folder",
                         db->path, found, version);
    return true;
}

bool db_script(Db *db, const char *sql, GError **error)
{
    return check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL), error);
}

bool db_run(Db *db, const char *sql, const Value *values, GError **error)
{
    DbRows rows = db_query(db, sql, values);

    while (db_next(&rows))
        continue;
    return db_finish(&rows, error);
}

void db_rollback(Db *db)
{
    if (!sqlite3_get_autocommit(db->handle))
        db_script(db, "ROLLBACK", NULL);
}

static int bind(sqlite3_stmt *statement, int place, const Value *value)
{
    switch (value->kind) {
    case VALUE_INT:
        return sqlite3_bind_int64(statement, place, value->number);
    case VALUE_TEXT:
        return sqlite3_bind_text64(statement, place, value->bytes.data, value->bytes.size,
                                   SQLITE_STATIC, SQLITE_UTF8);
    case VALUE_BLOB:
        return sqlite3_bind_blob64(statement, place, value->bytes.data, value->bytes.size,
                                   SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

DbRows db_query(Db *db, const char *sql, const Value *values)
{
    DbRows rows = {db, g_hash_table_lookup(db->statements, sql), SQLITE_OK};

    if (!rows.statement) {
        rows.result = sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                         &rows.statement, NULL);
        if (rows.statement)
            g_hash_table_insert(db->statements, (void *)sql, rows.statement);
    }
    for (int i = 0; rows.result == SQLITE_OK && values && values[i].kind != VALUE_END; i++)
        rows.result = bind(rows.statement, i + 1, &values[i]);
    return rows;
}

bool db_next(DbRows *rows)
{
    if (rows->result == SQLITE_OK || rows->result == SQLITE_ROW)
        rows->result = sqlite3_step(rows->statement);
    return rows->result == SQLITE_ROW;
}

bool db_finish(DbRows *rows, GError **error)
{
    if (!check(rows->db, rows->result, error)) {
        sqlite3_reset(rows->statement);
        return false;
    }
    /* A write that was left before its last row commits only now. */
    return check(rows->db, sqlite3_reset(rows->statement), error);
}

int64_t db_int(DbRows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

Text db_bytes(DbRows *rows, int column)
{
    const char *data = sqlite3_column_blob(rows->statement, column);

    return (Text){data ? data : "",
                  data ? (size_t)sqlite3_column_bytes(rows->statement, column) : 0};
}

const char *db_text(DbRows *rows, int column)
{
    const char *text = (const char *)sqlite3_column_text(rows->statement, column);

    return text ? text : "";
}

bool db_get_int(Db *db, const char *sql, const Value *values, int64_t *number, GError **error)
{
    DbRows rows = db_query(db, sql, values);

    *number = db_next(&rows) ? db_int(&rows, 0) : 0;
    return db_finish(&rows, error);
}

sqlite3 *db_handle(Db *db)
{
    return db->handle;
}

void db_delete(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal", ""};

    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *name = g_strconcat(path, suffixes[i], NULL);
        unlink(name);
    }
}
