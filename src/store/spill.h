/* The file of a body too large for memory. It has no name unless the cache gives it one. */
#pragma once

#include "base/digest.h"
#include "store/veil.h"

#include <sys/types.h>

typedef struct Spill Spill;

/* For the whole process: where the files are made, and how large the unnamed ones may be in all. */
void spill_set_folder(const char *path);
void spill_set_limit(int64_t bytes);

Spill *spill_new(Veil veil, GError **error);
void spill_free(Spill *spill);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spill, spill_free)

bool spill_append(Spill *spill, const void *data, size_t size, GError **error);
void spill_close(Spill *spill);

/* Any thread may read what has been appended. False if the file no longer holds it all. */
bool spill_read(const Spill *spill, int64_t offset, void *buffer, size_t size);

/* The rest is for a closed file. */
int spill_descriptor(const Spill *spill);
const Veil *spill_veil(const Spill *spill);
Digest spill_digest(const Spill *spill); /* of the body, without its veil */

/* Gives the file a name, with no copying if the file system can do that. */
bool spill_save(Spill *spill, const char *path, GError **error);

/* Opens a saved file, and reads it through: ERROR_DAMAGED unless it holds just this body. */
Spill *spill_load(const char *path, Veil veil, int64_t size, Digest digest, GError **error);

/* Whether nothing has written to the file since it was closed or loaded. One system call. */
bool spill_is_unchanged(const Spill *spill);
