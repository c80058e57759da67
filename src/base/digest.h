/*
 * Hashes for identity: SHA-256 cut to 128 bits, optionally behind a secret first block.
 *
 * Cutting rules out length extension, so the keyed form is a sound MAC at a tenth of the cost of
 * HMAC(). Digests are stored, so the construction is part of the file formats.
 */
#pragma once

#include "base/text.h"

#include <openssl/sha.h>
#include <stdint.h>

enum { DIGEST_SIZE = 16, DIGEST_SECRET_SIZE = 32 };

typedef struct {
    uint8_t bytes[DIGEST_SIZE];
} Digest;

typedef struct {
    SHA256_CTX state;
} Hasher;

/* A hasher that has already taken in its secret. */
typedef struct {
    Hasher primed;
} DigestKey;

DigestKey digest_key(const uint8_t secret[DIGEST_SECRET_SIZE]);

/* `key` may be NULL, for checksums and for digests that never leave memory. */
void hasher_start(Hasher *hasher, const DigestKey *key);
void hasher_add(Hasher *hasher, const void *data, size_t size);

/* Adds the length too, so that neighbouring parts cannot run into each other. */
void hasher_add_part(Hasher *hasher, Text part);
Digest hasher_finish(Hasher *hasher);

Digest digest_of(const DigestKey *key, const void *data, size_t size);

static inline bool digest_equal(Digest a, Digest b)
{
    return memcmp(a.bytes, b.bytes, DIGEST_SIZE) == 0;
}

/* For a GHashTable whose keys point to digests. */
guint digest_table_hash(gconstpointer digest);
gboolean digest_table_equal(gconstpointer a, gconstpointer b);
