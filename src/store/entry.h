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
Entry *entry_ref(Entry *entry);
void entry_unref(Entry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, entry_unref)
