/*
 * A connection to an SQLite file, for one thread at a time.
 *
 * Errors say which kind of trouble it is: ERROR_DAMAGED (corrupt, no database, or not the tables
 * that the statement names), ERROR_NO_SPACE, ERROR_BUSY, ERROR_TOO_NEW or ERROR_SYSTEM.
 */
#pragma once

#include "base/error.h"
#include "store/value.h"

#include <sqlite3.h>

typedef struct Db Db;

typedef enum {
    DB_READ,
    DB_WRITE, /* creates the file, with mode 0600 */
    /*
     * Likewise, and locks other processes out. Transactions then make no system call for locks, and
     * there is no mapped -shm file that could be cut short under us or find no room.
     */
    DB_OWN,
    DB_PEEK, /* reads what another process owns, at the risk of seeing it torn */
} DbMode;

/* `setup` is SQL to run first, such as pragmas, or NULL. */
Db *db_open(const char *path, DbMode mode, const char *setup, GError **error);
void db_close(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_close)

/*
 * Checks that the file is of format `version`. An empty one is given `schema`, or is damaged if
 * that is NULL. The version carries a check, so that a flipped bit is damage and not a newer
 * format.
 */
bool db_require_format(Db *db, unsigned version, const char *schema, GError **error);

/* Any number of statements, parsed anew. */
bool db_script(Db *db, const char *sql, GError **error);

/* One statement. Here and below `sql` is a literal: it is parsed once, and known by its address. */
bool db_run(Db *db, const char *sql, const Value *values, GError **error);

/* Ends the transaction in progress, if a failure has not done so already. */
void db_rollback(Db *db);

/*
 *     DbRows rows = db_query(db, "SELECT n FROM t WHERE k = ?", VALUES(value_int(k)));
 *     while (db_next(&rows))
 *         sum += db_int(&rows, 0);
 *     return db_finish(&rows, error);
 */
typedef struct {
    Db *db;
    sqlite3_stmt *statement;
    int result;
} DbRows;

DbRows db_query(Db *db, const char *sql, const Value *values);
bool db_next(DbRows *rows);
bool db_finish(DbRows *rows, GError **error); /* always needed, even before the last row */

/* Bytes last until the next row. NULL reads as 0 or as empty. */
int64_t db_int(DbRows *rows, int column);
Text db_bytes(DbRows *rows, int column);
const char *db_text(DbRows *rows, int column);

/* The first column of the first row, or 0 if there is no row. */
bool db_get_int(Db *db, const char *sql, const Value *values, int64_t *number, GError **error);

sqlite3 *db_handle(Db *db);

/* Deletes a database that is closed or abandoned, with its -wal and -shm files. */
void db_delete(const char *path);
