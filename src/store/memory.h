/*
 * The entries in memory, in a table that any thread may use.
 *
 * It holds what is on its way to disk, what was lately used, and what the disk had no room for.
 */
#pragma once

#include "store/filter.h"

typedef struct Memory Memory;

Memory *memory_new(void);
void memory_free(Memory *memory);
void memory_set_bound(Memory *memory, int64_t bytes);
void memory_usage(Memory *memory, CacheUsage *usage);

/* Taken at a miss, to tell whether what is then read from disk has been removed meanwhile. */
typedef struct {
    uint64_t removals;
    bool barred; /* the disk's copies of this URL are about to go, and must not be read */
} Glance;

/* The newest that the lookup selects. Sets `glance` if there is none. */
Found memory_find(Memory *memory, const Lookup *lookup, Glance *glance);

/* Adds what was read from disk after that glance, if it is wanted and sure to be there still. */
void memory_admit(Memory *memory, const Lookup *lookup, const Label *label, Found found,
                  Glance glance);

/* Adds a new entry, which stays until it is settled. Appends the ids of those that it replaces. */
void memory_put(Memory *memory, const Lookup *lookup, const Label *label, Found found,
                GArray *replaced);

/* The writing of a new entry is over. Its compact equal takes its place. */
void memory_settle(Memory *memory, const Label *label, const Entry *entry, bool saved);
bool memory_holds(Memory *memory, const Label *label);

/* These three follow the disk: a copy is void, a copy was evicted, or the whole file was lost. */
void memory_drop(Memory *memory, Tag url, int64_t id);
void memory_unsave(Memory *memory, Tag url, int64_t id);
void memory_unsave_all(Memory *memory);

/* Drops a URL's entries, and bars it until as many calls of memory_unbar(). */
void memory_bar(Memory *memory, Tag url);
void memory_unbar(Memory *memory, Tag url);

/* Drops what is selected and no newer than `last_id`. Returns how many of them are not on disk. */
int64_t memory_purge(Memory *memory, const Filter *filter, int64_t last_id);
