#include "store/memory.h"

#include "store/shard.h"
#include "sys/clock.h"
#include "sys/heap.h"

#include <stdatomic.h>

enum {
    SHARD_BITS = 6,
    SHARDS = 1 << SHARD_BITS,
    ITEM_OVERHEAD = 32, /* its buckets and the allocator's share */
    OPEN_FILES = 512,   /* an entry whose body is a file is charged this fraction of the bound */
    TRIM_EVERY = 2 << 20,
    SIGHTINGS = 1 << 16,
};

/* How often eviction passes an unused entry by: costly and fresh, and more so if it is the last. */
enum { PATIENCE_COSTLY = 2, PATIENCE_IRREPLACEABLE = 64 };

struct Memory {
    Shard shards[SHARDS];
    atomic_int_least64_t bound, bytes, count, evictable, evicted;
    atomic_uint hand;
    _Atomic uint16_t sightings[SIGHTINGS]; /* of copies lately read from disk */
};

static Shard *shard_of(Memory *memory, Tag url)
{
    return &memory->shards[(uint64_t)url >> (64 - SHARD_BITS)];
}

/* Adds an item to the totals and the turns, or with a `sign` of -1 takes it out. */
static void account(Memory *memory, Item *item, int64_t sign)
{
    memory->bytes += sign * item->charge;
    memory->count += sign;
    if (item->state == ITEM_WRITING)
        return;
    memory->evictable += sign;
    (sign > 0 ? g_queue_push_tail_link : g_queue_unlink)(&shard_of(memory, item->url)->turns,
                                                         &item->turn);
}

static void fill(Memory *memory, Item *item, Entry *entry, ItemState state)
{
    int64_t size = (int64_t)(sizeof *item + strlen(item->name) + entry_footprint(entry));

    item->entry = entry_ref(entry);
    item->state = state;
    item->in_file = spool_spill(entry->body) != NULL;
    if (item->in_file)
        size = MAX(size, memory->bound / OPEN_FILES);
    item->charge = (uint32_t)MIN(size + ITEM_OVERHEAD, UINT32_MAX);
    account(memory, item, 1);
}

static void add(Memory *memory, const Lookup *lookup, const Label *label, Found found,
                ItemState state)
{
    Shard *shard = shard_of(memory, label->url);
    size_t name_size = strlen(label->name) + 1;
    Item *item = g_malloc(sizeof *item + name_size);

    *item = (Item){.url = label->url,
                   .serial = lookup->route->serial,
                   .freshness = found.freshness,
                   .used = state == ITEM_SAVED, /* it has just been read */
                   .id = label->id,
                   .parent = label->parent,
                   .turn = {.data = item}};
    memcpy(item->name, label->name, name_size);
    fill(memory, item, found.entry, state);
    shard_add(shard, item);
}

static void discard(Memory *memory, Item *item)
{
    shard_remove(shard_of(memory, item->url), item);
    account(memory, item, -1);
    entry_unref(item->entry);
    g_free(item);
}

Memory *memory_new(void)
{
    Memory *memory = g_aligned_alloc0(1, sizeof *memory, _Alignof(Memory));

    for (Shard *shard = memory->shards; shard < memory->shards + SHARDS; shard++)
        shard_init(shard);
    return memory;
}

void memory_free(Memory *memory)
{
    for (Shard *shard = memory->shards; shard < memory->shards + SHARDS; shard++) {
        for (size_t i = 0; i <= shard->mask; i++)
            while (shard->buckets[i])
                discard(memory, shard->buckets[i]);
        shard_clear(shard);
    }
    g_aligned_free(memory);
}

static bool deserves_another_round(Item *item, Moment now)
{
    const Copy *copy = &item->entry->copy;

    if (item->used) {
        item->used = false;
        item->passes = 0;
        return true;
    }
    return copy->is_costly && moment_age(copy->sent, now).us < item->freshness.lifetime.us &&
           item->passes++ < (item->state == ITEM_SAVED ? PATIENCE_COSTLY : PATIENCE_IRREPLACEABLE);
}

/* Returns the bytes freed. */
static int64_t visit_oldest(Memory *memory, Shard *shard, Moment now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shard->lock);
    Item *item = g_queue_peek_head(&shard->turns);

    if (!item)
        return 0;
    if (deserves_another_round(item, now)) {
        g_queue_push_tail_link(&shard->turns, g_queue_pop_head_link(&shard->turns));
        return 0;
    }
    int64_t charge = item->charge;
    discard(memory, item);
    return charge;
}

static void evict(Memory *memory)
{
    if (memory->bytes <= memory->bound)
        return;

    Moment now = clock_moment();
    int64_t freed = 0;
    while (memory->bytes > memory->bound && memory->evictable > 0)
        freed += visit_oldest(memory, &memory->shards[memory->hand++ % SHARDS], now);
    if (atomic_fetch_add(&memory->evicted, freed) > TRIM_EVERY) {
        memory->evicted = 0;
        heap_trim();
    }
}

void memory_set_bound(Memory *memory, int64_t bytes)
{
    memory->bound = bytes;
    evict(memory);
}

void memory_usage(Memory *memory, CacheUsage *usage)
{
    usage->memory_entries = memory->count;
    usage->memory_bytes = memory->bytes;
}

static bool selects(Item *item, const Lookup *lookup)
{
    const Copy *copy = &item->entry->copy;

    if (G_UNLIKELY(item->serial != lookup->route->serial)) {
        item->freshness = freshness_of(copy, &lookup->route->settings);
        item->serial = lookup->route->serial;
    }
    return digest_equal(copy->key.url, lookup->key.url) &&
           freshness_selects(copy, &item->freshness, lookup);
}

Found memory_find(Memory *memory, const Lookup *lookup, Glance *glance)
{
    Tag url = tag_of(lookup->key.url);
    Shard *shard = shard_of(memory, url);
    Found found = {0};

    g_mutex_lock(&shard->lock);
    for (Item *item = *shard_bucket(shard, url), *next; item; item = next) {
        next = item->next;
        if (item->url != url)
            continue;
        entry_prefetch(item->entry);
        if (!selects(item, lookup)) {
            found.other_variants = true;
        } else if (G_UNLIKELY(item->in_file) &&
                   !spill_is_unchanged(spool_spill(item->entry->body))) {
            discard(memory, item);
        } else {
            item->used = true;
            found = (Found){.entry = entry_ref(item->entry), .freshness = item->freshness};
            break;
        }
    }
    if (!found.entry)
        *glance = (Glance){shard->removals, g_hash_table_contains(shard->bars, &url)};
    g_mutex_unlock(&shard->lock);
    return found;
}

/*
 * Once memory is full, a copy earns its place by being read twice within about as many reads as
 * memory has entries. A sweep through a large cache then displaces nothing that is in use.
 */
static bool earns_place(Memory *memory, Tag url, const Entry *entry)
{
    if (memory->bytes + 2 * (int64_t)entry_footprint(entry) <= memory->bound ||
        spool_spill(entry->body))
        return true;

    uint32_t slots = (uint32_t)CLAMP(memory->count, 1, SIGHTINGS);
    uint16_t mark = (uint16_t)((uint64_t)url >> 32);
    return atomic_exchange(&memory->sightings[(uint32_t)url % slots], mark) == mark;
}

void memory_admit(Memory *memory, const Lookup *lookup, const Label *label, Found found,
                  Glance glance)
{
    Shard *shard = shard_of(memory, label->url);

    if (!earns_place(memory, label->url, found.entry))
        return;
    g_mutex_lock(&shard->lock);
    if (shard->removals == glance.removals && !shard_item(shard, label->url, label->id))
        add(memory, lookup, label, found, ITEM_SAVED);
    g_mutex_unlock(&shard->lock);
    evict(memory);
}

void memory_put(Memory *memory, const Lookup *lookup, const Label *label, Found found,
                GArray *replaced)
{
    Shard *shard = shard_of(memory, label->url);
    unsigned kept = 0;

    g_mutex_lock(&shard->lock);
    for (Item *item = *shard_bucket(shard, label->url), *next; item; item = next) {
        next = item->next;
        if (item->url != label->url)
            continue;
        if (selects(item, lookup) ||
            tag_of_variant(&item->entry->copy) == tag_of_variant(&found.entry->copy) ||
            ++kept >= CACHE_VARIANT_LIMIT) {
            g_array_append_val(replaced, item->id);
            discard(memory, item);
        }
    }
    add(memory, lookup, label, found, ITEM_WRITING);
    g_mutex_unlock(&shard->lock);
    evict(memory);
}

/* An open file that the cache has no name for would take up disk that nothing accounts for. */
static void unsave(Memory *memory, Item *item)
{
    if (item->in_file)
        discard(memory, item);
    else
        item->state = ITEM_UNSAVED;
}

void memory_settle(Memory *memory, const Label *label, const Entry *entry, bool saved)
{
    Shard *shard = shard_of(memory, label->url);
    g_autoptr(Entry) compact = entry_compact(entry);

    g_mutex_lock(&shard->lock);
    Item *item = shard_item(shard, label->url, label->id);
    if (item) {
        account(memory, item, -1);
        entry_unref(item->entry);
        fill(memory, item, compact, ITEM_SAVED);
        if (!saved)
            unsave(memory, item);
    }
    g_mutex_unlock(&shard->lock);
    evict(memory);
}

bool memory_holds(Memory *memory, const Label *label)
{
    Shard *shard = shard_of(memory, label->url);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shard->lock);

    return shard_item(shard, label->url, label->id) != NULL;
}

static void follow_removal(Memory *memory, Tag url, int64_t id, void (*act)(Memory *, Item *))
{
    Shard *shard = shard_of(memory, url);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shard->lock);
    Item *item = shard_item(shard, url, id);

    shard->removals++;
    if (item && item->state != ITEM_WRITING)
        act(memory, item);
}

void memory_drop(Memory *memory, Tag url, int64_t id)
{
    follow_removal(memory, url, id, discard);
}

void memory_unsave(Memory *memory, Tag url, int64_t id)
{
    follow_removal(memory, url, id, unsave);
}

void memory_unsave_all(Memory *memory)
{
    for (Shard *shard = memory->shards; shard < memory->shards + SHARDS; shard++) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shard->lock);

        shard->removals++;
        for (GList *turn = shard->turns.head, *next; turn; turn = next) {
            next = turn->next;
            if (((Item *)turn->data)->state == ITEM_SAVED)
                unsave(memory, turn->data);
        }
    }
}

void memory_bar(Memory *memory, Tag url)
{
    Shard *shard = shard_of(memory, url);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shard->lock);

    shard->removals++;
    shard_count_bar(shard, url, 1);
    for (Item *item = *shard_bucket(shard, url), *next; item; item = next) {
        next = item->next;
        if (item->url == url)
            discard(memory, item);
    }
}

void memory_unbar(Memory *memory, Tag url)
{
    Shard *shard = shard_of(memory, url);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shard->lock);

    shard_count_bar(shard, url, -1);
}

static int64_t purge_bucket(Memory *memory, Item *first, const Filter *filter, int64_t last_id)
{
    int64_t unsaved = 0;

    for (Item *item = first, *next; item; item = next) {
        next = item->next;
        if (item->id <= last_id &&
            filter_selects(filter, &(Label){item->id, item->url, item->parent, item->name})) {
            unsaved += item->state != ITEM_SAVED;
            discard(memory, item);
        }
    }
    return unsaved;
}

int64_t memory_purge(Memory *memory, const Filter *filter, int64_t last_id)
{
    int64_t unsaved = 0;

    for (Shard *shard = memory->shards; shard < memory->shards + SHARDS; shard++) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shard->lock);

        shard->removals++;
        for (size_t i = 0; i <= shard->mask; i++)
            unsaved += purge_bucket(memory, shard->buckets[i], filter, last_id);
    }
    return unsaved;
}
