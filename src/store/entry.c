#include "store/entry.h"

#include <stdatomic.h>

enum { SPOOL_AND_MALLOC_OVERHEAD = 72 };

typedef struct {
    Entry entry;
    atomic_int references;
    bool packed; /* it is the body's annex; the fields are those below, and their text follows */
    Field fields[];
} Block;

Entry *entry_new(Copy copy, Spool *body)
{
    Block *block = g_new(Block, 1);

    *block = (Block){.entry = {copy, spool_ref(body)}, .references = 1};
    return &block->entry;
}

Entry *entry_around(const Copy *copy, Spool *body)
{
    Entry *entry = entry_new(*copy, body);

    entry->copy.fields = fields_copy(&copy->fields);
    return entry;
}

Entry *entry_ref(Entry *entry)
{
    atomic_fetch_add_explicit(&((Block *)entry)->references, 1, memory_order_relaxed);
    return entry;
}

void entry_unref(Entry *entry)
{
    Block *block = (Block *)entry;

    if (atomic_fetch_sub_explicit(&block->references, 1, memory_order_acq_rel) > 1)
        return;

    Spool *body = entry->body;
    if (!block->packed) {
        fields_clear(&entry->copy.fields);
        g_free(block);
    }
    spool_unref(body);
}

static size_t packed_size(const Fields *fields)
{
    size_t size = fields->count * sizeof(Field);

    for (unsigned i = 0; i < fields->count; i++)
        size += fields->items[i].name.size + fields->items[i].value.size + 2;
    return size;
}

static Text pack_text(char **cursor, Text text)
{
    Text packed = {memcpy(*cursor, text.data, text.size + 1), text.size};

    *cursor += text.size + 1;
    return packed;
}

Entry *entry_pack(const Copy *copy, Text body)
{
    const Fields *fields = &copy->fields;
    void *annex;
    Spool *spool = spool_with_annex(body, sizeof(Block) + packed_size(fields), &annex);
    Block *block = annex;
    char *cursor = (char *)&block->fields[fields->count];

    *block = (Block){.entry = {*copy, spool}, .references = 1, .packed = true};
    for (unsigned i = 0; i < fields->count; i++) {
        block->fields[i].name = pack_text(&cursor, fields->items[i].name);
        block->fields[i].value = pack_text(&cursor, fields->items[i].value);
        block->fields[i].id = fields->items[i].id;
    }
    block->entry.copy.fields.items = block->fields;
    block->entry.copy.fields.capacity = fields->count;
    return &block->entry;
}

/* A body in transit has room to grow, and may have spilt only because memory was short. */
Entry *entry_compact(const Entry *entry)
{
    Spool *body = entry->body;
    Text bytes = {spool_memory(body), (size_t)spool_size(body)};
    g_autofree char *extracted = NULL;

    if (bytes.size > SPOOL_MEMORY_LIMIT)
        return entry_around(&entry->copy, body);
    if (!bytes.data) {
        bytes.data = extracted = g_malloc(bytes.size);
        if (!spool_extract(body, 0, extracted, bytes.size))
            return entry_around(&entry->copy, body);
    }

    Entry *compact = entry_pack(&entry->copy, bytes);
    spool_set_echo(compact->body, spool_echo(body));
    return compact;
}

size_t entry_footprint(const Entry *entry)
{
    size_t body = spool_spill(entry->body) ? 0 : (size_t)spool_size(entry->body);

    return sizeof(Block) + packed_size(&entry->copy.fields) + body + SPOOL_AND_MALLOC_OVERHEAD;
}
