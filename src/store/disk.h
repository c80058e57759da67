/* The cache's files in the state folder: cache.db, and bodies/ for what is too large for a row. */
#pragma once

#include "store/copies.h"

typedef struct Disk Disk;

/* Touches nothing. `mode` is that of its readers, which find nothing until they are enabled. */
Disk *disk_new(const char *state, DbMode mode);
void disk_free(Disk *disk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Disk, disk_free)

const char *disk_path(const Disk *disk); /* of cache.db */

/* Disabling waits for the readers, closes their connections, and forgets the damage they saw. */
void disk_enable(Disk *disk, bool enabled);

/* For any thread. See copies_choose() and copies_list(). */
bool disk_choose(Disk *disk, Choice *choice, Entry **entry, int64_t *damaged, GError **error);
void disk_list(Disk *disk, unsigned limit, GPtrArray *listings);

/* Whether a reader has found cache.db itself to be unsound, rather than one record. */
bool disk_is_damaged(Disk *disk);

/* Reads the whole file to verify it. */
Spool *disk_load_body(Disk *disk, int64_t id, const BodyProof *proof, GError **error);
bool disk_save_body(Disk *disk, const Change *put, GError **error);
void disk_delete_body(Disk *disk, int64_t id);

/* Deletes each body that is not among `rows`. */
void disk_keep_bodies(Disk *disk, const GArray *rows);
