/* The gzip content coding, decoded piece by piece. */
#pragma once

#include "http/fields.h"

#include <sys/types.h>

/* Past this many bytes, output may be at most this many times the input. */
enum { GUNZIP_FREE_SIZE = 256 << 20, GUNZIP_RATIO_LIMIT = 200 };

typedef struct Gunzip Gunzip;

/* Whether a response's Content-Encoding is exactly gzip. */
bool gzip_is_used(const Fields *response);
bool gzip_is_accepted(const Fields *request);

/* Whether a request offers a coding that weir cannot undo. */
bool gzip_has_rivals(const Fields *request);

Gunzip *gunzip_new(void);
void gunzip_free(Gunzip *gunzip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gunzip, gunzip_free)

/*
 * Decodes from the front of `input`, which it advances. Returns the bytes written, 0 if it needs
 * more input, or -1 for bad data and for output past the limit on decoded size.
 */
ssize_t gunzip_decode(Gunzip *gunzip, Text *input, char *output, size_t capacity);

/* Whether the input so far ends exactly at the end of a gzip member. */
bool gunzip_is_complete(const Gunzip *gunzip);
