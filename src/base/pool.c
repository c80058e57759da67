#include "base/pool.h"

#include <stdbool.h>

typedef struct {
    void *thing;
    GDestroyNotify destroy;
} Kept;

struct Pool {
    GArray *kept;
};

Pool *pool_new(void)
{
    Pool *pool = g_new(Pool, 1);

    pool->kept = g_array_new(false, false, sizeof(Kept));
    return pool;
}

void pool_free(Pool *pool)
{
    for (unsigned i = pool->kept->len; i-- > 0;) {
        Kept kept = g_array_index(pool->kept, Kept, i);

        kept.destroy(kept.thing);
    }
    g_array_unref(pool->kept);
    g_free(pool);
}

void *pool_keep(Pool *pool, void *thing, GDestroyNotify destroy)
{
    Kept kept = {thing, destroy};

    if (thing)
        g_array_append_val(pool->kept, kept);
    return thing;
}

void *pool_zeroed(Pool *pool, size_t size)
{
    return pool_keep(pool, g_malloc0(size), g_free);
}

char *pool_string(Pool *pool, const char *string)
{
    return pool_keep(pool, g_strdup(string), g_free);
}

GPtrArray *pool_list(Pool *pool)
{
    return pool_keep(pool, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}
