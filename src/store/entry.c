#include "store/entry.h"

#include <stdatomic.h>

enum { SPOOL_AND_MALLOC_OVERHEAD = 96 };

typedef struct {
    Entry entry;
    atomic_int references;
    bool packed; /* the fields are those below, and their text follows them */
    Field fields[];
} Block;

static Block *allocate(const Copy *copy, Spool *body, size_t extra)
{
    Block *block = g_malloc(sizeof *block + extra);

    *block = (Block){.entry = {*copy, spool_ref(body)}, .references = 1};
    return block;
}

Entry *entry_new(Copy copy, Spool *body)
{
    return &allocate(&copy, body, 0)->entry;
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
    if (!block->packed)
        fields_clear(&entry->copy.fields);
    spool_unref(entry->body);
    g_free(block);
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

Entry *entry_pack(const Copy *copy, Spool *body)
{
    const Fields *fields = &copy->fields;
    Block *block = allocate(copy, body, packed_size(fields));
    char *cursor = (char *)&block->fields[fields->count];

    for (unsigned i = 0; i < fields->count; i++) {
        block->fields[i].name = pack_text(&cursor, fields->items[i].name);
        block->fields[i].value = pack_text(&cursor, fields->items[i].value);
        block->fields[i].id = fields->items[i].id;
    }
    block->packed = true;
    block->entry.copy.fields.items = block->fields;
    block->entry.copy.fields.capacity = fields->count;
    return &block->entry;
}

/* A body in transit has room to grow, and may have spilt only because memory was short. */
static Spool *compact_body(Spool *body)
{
    size_t size = (size_t)spool_size(body);
    const void *memory = spool_memory(body);
    g_autofree char *extracted = NULL;

    if (size > SPOOL_MEMORY_LIMIT)
        return spool_ref(body);
    if (!memory) {
        memory = extracted = g_malloc(size);
        if (!spool_extract(body, 0, extracted, size))
            return spool_ref(body);
    }

    Spool *compact = spool_of(memory, size);
    spool_set_echo(compact, spool_echo(body));
    return compact;
}

Entry *entry_compact(const Entry *entry)
{
    g_autoptr(Spool) body = compact_body(entry->body);

    return entry_pack(&entry->copy, body);
}

size_t entry_footprint(const Entry *entry)
{
    size_t body = spool_spill(entry->body) ? 0 : (size_t)spool_size(entry->body);

    return sizeof(Block) + packed_size(&entry->copy.fields) + body + SPOOL_AND_MALLOC_OVERHEAD;
}
