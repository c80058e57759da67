/* An answer with its body. Counted atomically, and never changed once another thread has it. */
#pragma once

#include "policy/copy.h"
#include "store/spool.h"

typedef struct {
    Copy copy;
    Spool *body;
} Entry;

/* Takes over the copy's fields, and a reference of its own to the body. */
Entry *entry_new(Copy copy, Spool *body);
/* A hit is mostly waiting for memory, and a compact entry is one block with its fields and body. */
static inline void entry_prefetch(const Entry *entry)
{
    enum { LINE = 64, OPENING = 2048 };

    for (uintptr_t at = (uintptr_t)entry; at < (uintptr_t)entry + OPENING; at += LINE)
        __builtin_prefetch((const void *)at);
}

Entry *entry_ref(Entry *entry);
void entry_unref(Entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_unref)

/*
 * An entry in one block with its fields and its body, both copied. That takes less memory, and
 * fewer misses of the processor's cache.
 */
Entry *entry_pack(const Copy *copy, Text body);

/* Copies the fields, and takes a reference to the body. */
Entry *entry_around(const Copy *copy, Spool *body);

/* An equal entry in as little memory as may be. Its body is closed. */
Entry *entry_compact(const Entry *entry);

/* The memory that a packed entry takes, with its body and the allocator's share. */
size_t entry_footprint(const Entry *entry);
