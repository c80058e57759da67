/* The table of copies in cache.db: its format, and all its SQL. */
#pragma once

#include "store/change.h"
#include "store/db.h"

enum { COPIES_PAGE_SIZE = 4096 };

Db *copies_open_for_writing(const char *path, GError **error);
Db *copies_open_for_reading(const char *path, DbMode mode, GError **error);

/*
 * Finds the record that the choice's lookup selects, and its entry unless the body is a file. A
 * record that fails its checks is passed over, and its id is put in `damaged`.
 */
bool copies_choose(Db *db, Choice *choice, Entry **entry, int64_t *damaged, GError **error);

bool copies_list(Db *db, unsigned limit, GPtrArray *listings, GError **error);

/* What the writer needs to know of a copy in order to remove it. */
typedef struct {
    int64_t id, size;
    Tag url, variant;
} Row;

/* These append to `rows`. A URL's come newest first. */
bool copies_of_url(Db *db, Tag url, GArray *rows, GError **error);
bool copies_in_files(Db *db, GArray *rows, GError **error);

/* The least worth keeping, to about `bytes`: the stale, else the cheap, else the costly. */
bool copies_to_evict(Db *db, WallTime now, int64_t bytes, GArray *rows, GError **error);

/* The next of those that a purge selects. Moves its cursor on, at the end to its last id. */
bool copies_to_purge(Db *db, Change *purge, GArray *rows, GError **error);

/* `body` is empty if it is in a file. */
bool copies_insert(Db *db, const Change *put, Text body, GError **error);
bool copies_delete(Db *db, int64_t id, GError **error);

bool copies_count(Db *db, int64_t *count, GError **error);
bool copies_last_id(Db *db, int64_t *id, GError **error);
