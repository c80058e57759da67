/* Owns things of any kind that are to be freed together, so that they can share parts freely. */
#pragma once

#include <glib.h>

typedef struct Pool Pool;

Pool *pool_new(void);
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

/* Returns `thing`, which may be NULL. */
void *pool_keep(Pool *pool, void *thing, GDestroyNotify destroy);

void *pool_zeroed(Pool *pool, size_t size);
char *pool_string(Pool *pool, const char *string);
GPtrArray *pool_list(Pool *pool); /* does not own its items */
