/*
 * Leases: which instance fetches a thing that several want.
 *
 * A lease is a row that its holder renews each second. It is free once the holder's session has
 * ended, or the row has gone unrenewed for a few seconds. Leases only save calls: whether a request
 * may be sent is the gate's business.
 */
#pragma once

#include "store/postgres/session.h"
#include "store/sharing.h"

typedef struct Leases Leases;

Leases *leases_new(Postgres *postgres, Session *session, Courier *courier, int64_t instance);
void leases_free(Leases *leases);

/* For the loop's thread. As cache_lease(). */
Lease *leases_request(Leases *leases, Tag flight, LoopCall granted, void *data);

/* The rest is for the session's thread. */
bool leases_greet(Leases *leases, GError **error);
void leases_notice(Leases *leases, const char *payload);

/* Releases, takes and renews. Returns how soon it should be called again. */
Span leases_tend(Leases *leases);
