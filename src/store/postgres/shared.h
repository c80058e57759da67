/*
 * The cache's tables in the shared database, and the SQL for its copies.
 *
 * Times there are the database's own, and only ages cross to or from an instance, so the instances'
 * clocks need not agree.
 */
#pragma once

#include "store/change.h"
#include "store/postgres/connection.h"

enum { SHARED_PIECE_SIZE = 1 << 20 };

extern const Component shared_component;

/* A put on its way up. Starts as {put, instance}. */
typedef struct {
    Change *put;
    int64_t instance;
    int64_t id, offset;
    bool finished;
    bool outdated; /* another instance removed the URL's copies after this one was asked for */
} Upload;

/* Sends the next piece. The copy can be found once it is finished. */
bool shared_upload(Postgres *postgres, Upload *upload, GError **error);

/* A URL's records, the newest first. */
PGresult *shared_offers(Postgres *postgres, Tag url, GError **error);

typedef struct {
    Label label; /* with the database's id */
    Text head;
    Span age;
} Offer;

Offer shared_offer(const PGresult *offers, int row);

/* A piece of a body as it is stored: no row if the copy has gone, else one column. */
PGresult *shared_piece(Postgres *postgres, int64_t id, int64_t offset, GError **error);

bool shared_forget(Postgres *postgres, Tag url, GError **error);

/* Deletes the next few that the filter selects, past `cursor`, which is -1 after the last. */
bool shared_purge(Postgres *postgres, const Filter *filter, int64_t *cursor, int64_t *count,
                  GError **error);

/* Evicts a few copies if all take more than `bound`. Sets `more` if it did. */
bool shared_evict(Postgres *postgres, int64_t bound, bool *more, GError **error);

/* "{1,2,3}", for a bigint[] parameter. */
char *shared_array(const GArray *numbers);
