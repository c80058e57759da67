/* Loading with a shared database: when no local copy is fresh, a newer one is brought from there.
 */
#pragma once

#include "store/local.h"
#include "store/postgres/session.h"

typedef struct {
    Postgres *postgres;
    Session *session;
    Courier *courier;
    Local *local;
    int64_t max_object;
    GHashTable *removals; /* a set: those made here that the database may not have had yet */
    GHashTable *imports;  /* a set: those under way, for their owner to free if it stops */
} Importer;

void importer_init(Importer *importer, Postgres *postgres, Session *session, Courier *courier,
                   Local *local);

/* Once the session has ended. */
void importer_clear(Importer *importer);

/* As cache_load(). */
void importer_load(Importer *importer, const Lookup *lookup, Loaded done, void *data);
