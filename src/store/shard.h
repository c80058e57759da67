/* One of the hash tables behind store/memory. All but the first two need its lock to be held. */
#pragma once

#include "store/record.h"

typedef enum { ITEM_WRITING, ITEM_SAVED, ITEM_UNSAVED } ItemState;

typedef struct Item Item;
struct Item {
    Item *next; /* in its bucket, the newest first */
    Tag url;
    Entry *entry;
    uint64_t serial; /* of the route that `freshness` is for */
    Freshness freshness;
    bool used, in_file;
    uint8_t state, passes;
    uint32_t charge;
    int64_t id;
    Tag parent;
    GList turn;
    char name[];
};

typedef struct {
    _Alignas(64) GMutex lock;
    Item **buckets;
    size_t mask, count;
    uint64_t removals;
    GQueue turns;     /* the order in which eviction visits those that are not being written */
    GHashTable *bars; /* counts, by tag */
} Shard;

void shard_init(Shard *shard);
void shard_clear(Shard *shard); /* once it is empty */

static inline Item **shard_bucket(Shard *shard, Tag url)
{
    return &shard->buckets[(size_t)url & shard->mask];
}

void shard_add(Shard *shard, Item *item);
void shard_remove(Shard *shard, Item *item);
Item *shard_item(Shard *shard, Tag url, int64_t id); /* or NULL */

/* Raises or lowers the count of bars on a URL. */
void shard_count_bar(Shard *shard, Tag url, int step);
