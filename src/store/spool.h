/*
 * A body: written once, by one thread, while any others read it at their own pace.
 *
 * Small bodies stay in memory, and larger ones spill into an unlinked file in the state folder.
 */
#pragma once

#include "base/digest.h"

#include <sys/types.h>

typedef struct Spool Spool;

/* Where spools spill, for the whole process. Call once, before the first spool. */
void spool_set_folder(const char *state);

Spool *spool_new(void);
Spool *spool_of(const void *data, size_t size); /* finished, in memory */
Spool *spool_ref(Spool *spool);
void spool_unref(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_unref)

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

/* For the writer, or once closed: the first `limit` bytes or fewer, with gzip undone if asked. */
GBytes *spool_peek(Spool *spool, bool gunzip, size_t limit);

/* Once closed. A body is either in memory (else NULL) or in a file (else -1). */
const void *spool_memory(const Spool *spool);
int spool_file(const Spool *spool);
Digest spool_digest(const Spool *spool); /* unkeyed */
