/*
 * The numbered list of invalidations and purges, by which each instance keeps its own copies right.
 *
 * An instance remembers how far it has read, in cache.seen, so it also catches up after a restart.
 * One that has missed more than the list holds drops all its copies. For the session's thread.
 */
#pragma once

#include "store/change.h"
#include "store/postgres/connection.h"
#include "store/secret.h"

enum { REMOVALS_KEPT = 100000 };

/* The payload of the notification that the list has grown. */
#define REMOVALS_NOTICE "removal"

typedef struct Removals Removals;

/* `apply` takes over a removal to be made locally; removals_applied() must follow. */
Removals *removals_new(Postgres *postgres, const char *state, int64_t instance,
                       void (*apply)(Change *removal, void *data), void *data);
void removals_free(Removals *removals);

/* On a new connection: agrees on the secret, sends what could not be sent, and catches up. */
bool removals_greet(Removals *removals, Keyring *keyring, GError **error);
bool removals_catch_up(Removals *removals, GError **error);

/* Deletes a URL's shared copies and tells the others. If that fails it is tried until it works. */
bool removals_forget(Removals *removals, Tag url, GError **error);

/* Tells the others of a purge, whose shared copies have been deleted. */
bool removals_announce(Removals *removals, const Filter *filter, GError **error);

/* Has this instance alone forget a URL. */
void removals_forget_locally(Removals *removals, Tag url);

/* Retries, and notes how far it has read. Sets how soon it should be called again. */
bool removals_tend(Removals *removals, Span *wait, GError **error);

/* For any thread. */
void removals_applied(Removals *removals);
void removals_await(Removals *removals); /* until all are applied */
