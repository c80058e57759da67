/*
 * This instance's own copies: memory in front of the files in the state folder.
 *
 * local_find() is for any thread, and the rest for the loop's.
 */
#pragma once

#include "store/courier.h"
#include "store/writer.h"

typedef struct Local Local;

/* Changes go to `sink` once they are on disk, or could not be put there. */
Local *local_open(Courier *courier, const char *state, CacheBounds bounds, ChangeSink sink,
                  void *data, GError **error);
void local_set_bounds(Local *local, CacheBounds bounds);

/* Finishes the changes in hand. Only local_free() may follow. */
void local_finish(Local *local);
void local_free(Local *local);

typedef void (*Loaded)(Found found, void *data);

/* As cache_find() and cache_load(). */
Found local_find(Local *local, const Lookup *lookup);
void local_load(Local *local, const Lookup *lookup, Loaded done, void *data);

/* Each takes over a change of its kind that says no more than what to do and whom to tell. */
void local_put(Local *local, const Lookup *lookup, Change *put);
void local_remove(Local *local, Change *removal); /* a forgetting or a purge */

CacheUsage local_usage(Local *local);
GPtrArray *local_recent(Local *local, unsigned limit);
