/*
 * A body: written once, by one thread, while any others read it at their own pace.
 *
 * Small bodies stay in memory, and larger ones spill into an unlinked file in the state folder.
 * Any body may hold a credential, so that file is encrypted unless its writer knows better.
 */
#pragma once

#include "store/spill.h"

#include <sys/types.h>

typedef struct Spool Spool;

enum {
    SPOOL_MEMORY_LIMIT = 1 << 20,   /* a larger body spills */
    SPOOLS_MEMORY_LIMIT = 16 << 20, /* once all bodies in transit hold this much memory... */
    SPOOL_SMALL = 16 << 10,         /* ...so does any body larger than this */
};

Spool *spool_new(void);
Spool *spool_of(const void *data, size_t size); /* finished, in memory */
Spool *spool_ref(Spool *spool);
void spool_unref(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_unref)

/* Before the first append: the body can hold no credential, so its file need not be encrypted. */
void spool_allow_plain(Spool *spool);

/* For a body of no stated length, which only its end completes: readers may have every byte. */
void spool_release_last_byte(Spool *spool);

/* Fails when the disk is full, or all spools together pass their limit. */
bool spool_append(Spool *spool, const void *data, size_t size, GError **error);

/* No more will be appended. Readers are still denied the last byte and the end. */
void spool_close(Spool *spool);

/* Closes it, and lets readers finish: a client never has a whole answer that is not yet stored. */
void spool_finish(Spool *spool);

/* The body was cut off. Readers get an error where they would have had more. */
void spool_break(Spool *spool);

enum { SPOOL_END = 0, SPOOL_WAIT = -1, SPOOL_BROKEN = -2 };

/* The number of bytes read, or one of the above. */
ssize_t spool_read(Spool *spool, int64_t offset, void *buffer, size_t capacity);

/*
 * Calls `wake` once, on the writer's thread, when a read at `offset` would no longer wait; at once
 * if that is so already. It cannot be cancelled: every spool is finished or broken in the end.
 */
void spool_notify(Spool *spool, int64_t offset, void (*wake)(void *data), void *data);

int64_t spool_size(Spool *spool); /* so far */
bool spool_is_finished(Spool *spool);
bool spool_is_shared(const Spool *spool); /* it has more than one reference */

/* For the writer, or once closed: the first `limit` bytes or fewer, with gzip undone if asked. */
GBytes *spool_peek(Spool *spool, bool gunzip, size_t limit);

/* Likewise, piece by piece. True if it was all shown: readable, sound, and `visit` never false. */
bool spool_scan(Spool *spool, bool gunzip, bool (*visit)(Text piece, void *data), void *data);

/* Likewise, exactly these bytes. */
bool spool_extract(Spool *spool, int64_t offset, void *buffer, size_t size);

/* Once closed. A body is in memory (else NULL), in a plain file (else -1), or only to be read. */
const void *spool_memory(const Spool *spool);
int spool_file(const Spool *spool);
Digest spool_digest(const Spool *spool); /* unkeyed */

/* For the cache. */
Spill *spool_spill(const Spool *spool);            /* NULL if it is in memory */
Spool *spool_of_spill(Spill *spill, int64_t size); /* finished; takes over the closed file */

/* As spool_of(), in one block with `annex_size` bytes for the caller, which last as long as it. */
Spool *spool_with_annex(Text body, size_t annex_size, void **annex);

/* Which of its request's credentials an answer may echo. */
typedef enum {
    ECHO_NONE,
    ECHO_KEYED, /* only those in the key, which every caller who selects the copy has */
    ECHO_ANY,
} Echo;

/* It goes with the body, which a revalidation may bring back with other credentials. */
Echo spool_echo(const Spool *spool);
void spool_set_echo(Spool *spool, Echo echo);
