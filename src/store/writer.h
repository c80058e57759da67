/* The thread that takes the cache's changes to disk, in order and in batches. */
#pragma once

#include "store/archive.h"

enum {
    /* Past this many bytes of waiting changes, a copy that is cheap is kept in memory only... */
    WRITER_CHEAP_BACKLOG = 16 << 20,
    WRITER_BACKLOG = 128 << 20, /* ...and past this many, any copy is. */
};

typedef struct Writer Writer;

/* Takes over each change when the writer is through with it, on any thread. */
typedef void (*ChangeSink)(Change *change, void *data);

Writer *writer_new(Archive *archive, Memory *memory, ChangeSink sink, void *data);

/* Finishes the changes in hand. */
void writer_free(Writer *writer);

/* These are for any thread. */
void writer_submit(Writer *writer, Change *change);
void writer_wake(Writer *writer); /* the bound has changed, or there is damage to see to */
