/*
 * A connection to the shared database, for one thread that may block.
 *
 * No call waits much past POSTGRES_TIMEOUT, even on a frozen server, and the server ends the
 * session of a client that freezes inside a transaction. No message shows the password.
 *
 * ERROR_UNREACHABLE means that the connection is gone, with any open transaction; a COMMIT that
 * fails so may yet have taken effect. ERROR_BUSY is a deadlock, or a lock held too long.
 */
#pragma once

#include "base/error.h"
#include "base/time.h"
#include "store/value.h"

#include <libpq-fe.h>

#define POSTGRES_TIMEOUT span_millis(2500)
#define POSTGRES_RETRY span_millis(250)

typedef struct Postgres Postgres;

/* The part of the database that one component of weir owns. Static. */
typedef struct {
    const char *name;
    unsigned version;
    const char *schema; /* run once, under a lock, if the database has no such component */
    const char *setup;  /* run on each new connection, or NULL: LISTEN, SET */
} Component;

/* Does not connect. Fails if the URL is malformed. */
Postgres *postgres_new(const char *url, const Component *component, GError **error);
void postgres_free(Postgres *postgres);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Postgres, postgres_free)

/*
 * Connects unless it is connected; nothing else does. For POSTGRES_RETRY after a failed attempt it
 * gives the same error at once. A newer schema is ERROR_TOO_NEW.
 */
bool postgres_connect(Postgres *postgres, GError **error);
bool postgres_is_connected(const Postgres *postgres);
void postgres_disconnect(Postgres *postgres);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

/*
 * One statement. `sql` is a literal: it is prepared once, and known by its address. Values go as
 * bigint, text (which must be UTF-8) and bytea. Count the rows with PQntuples().
 */
PGresult *postgres_query(Postgres *postgres, const char *sql, const Value *values, GError **error);
bool postgres_run(Postgres *postgres, const char *sql, const Value *values, GError **error);

/* Ends the transaction in progress, if there is one. */
void postgres_rollback(Postgres *postgres);

/* Of a boolean or integer column (cast a sum to bigint), and of text or bytea. NULL is 0 or empty.
 */
int64_t postgres_int(const PGresult *result, int row, int column);
Text postgres_bytes(const PGresult *result, int row, int column); /* followed by a NUL */

/* Returns on a notification, a postgres_wake(), the loss of the connection, or after `limit`. */
void postgres_wait(Postgres *postgres, Span limit);

/* The only function for other threads. It ends the current wait, or else the next. */
void postgres_wake(Postgres *postgres);

/* The payload of the next notification received, or NULL. Those sent while disconnected are lost.
 */
char *postgres_next_notification(Postgres *postgres);
