/*
 * The writing side of the cache's files: transactions, eviction, and starting afresh after damage.
 * It keeps the memory table in step with what it does. For one thread at a time.
 */
#pragma once

#include "store/disk.h"
#include "store/memory.h"

typedef struct Archive Archive;

/* Fails only for a newer format. `last_id` is at least that of any copy stored. */
Archive *archive_open(Disk *disk, Memory *memory, int64_t *last_id, GError **error);
void archive_close(Archive *archive);

/* These two are for any thread. */
void archive_set_bound(Archive *archive, int64_t bytes);
void archive_usage(Archive *archive, CacheUsage *usage);

/* How much to write in one transaction, so that the log stays small beside the bound. */
int64_t archive_batch_size(Archive *archive);

/* Commits changes other than purges together, and marks the puts that were saved. */
void archive_write(Archive *archive, const GQueue *changes);

/* A purge goes in short steps. Each returns whether there is more to do. */
bool archive_start_purge(Archive *archive, Change *purge);
bool archive_continue_purge(Archive *archive, Change *purge);

/* One step of repair and eviction. Returns whether there is more to do. */
bool archive_tend(Archive *archive);
