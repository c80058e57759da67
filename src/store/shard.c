#include "store/shard.h"

enum { FIRST_BUCKETS = 8 };

static void chain(Shard *shard, Item *item)
{
    Item **link = shard_bucket(shard, item->url);

    while (*link && (*link)->id > item->id)
        link = &(*link)->next;
    item->next = *link;
    *link = item;
}

static void rehash(Shard *shard, size_t buckets)
{
    g_autofree Item **old = shard->buckets;
    size_t old_count = old ? shard->mask + 1 : 0;

    shard->buckets = g_new0(Item *, buckets);
    shard->mask = buckets - 1;
    for (size_t i = 0; i < old_count; i++) {
        for (Item *item = old[i], *next; item; item = next) {
            next = item->next;
            chain(shard, item);
        }
    }
}

void shard_init(Shard *shard)
{
    *shard = (Shard){.bars = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    g_mutex_init(&shard->lock);
    rehash(shard, FIRST_BUCKETS);
}

void shard_clear(Shard *shard)
{
    g_free(shard->buckets);
    g_hash_table_unref(shard->bars);
    g_mutex_clear(&shard->lock);
}

void shard_add(Shard *shard, Item *item)
{
    chain(shard, item);
    if (++shard->count > shard->mask)
        rehash(shard, 2 * (shard->mask + 1));
}

void shard_remove(Shard *shard, Item *item)
{
    Item **link = shard_bucket(shard, item->url);

    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    shard->count--;
}

Item *shard_item(Shard *shard, Tag url, int64_t id)
{
    Item *item = *shard_bucket(shard, url);

    while (item && item->id != id)
        item = item->next;
    return item;
}

void shard_count_bar(Shard *shard, Tag url, int step)
{
    int count = GPOINTER_TO_INT(g_hash_table_lookup(shard->bars, &url)) + step;

    if (count > 0)
        g_hash_table_replace(shard->bars, g_memdup2(&url, sizeof url), GINT_TO_POINTER(count));
    else
        g_hash_table_remove(shard->bars, &url);
}
