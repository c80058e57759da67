/* Only the low-level SHA-256 calls let a primed state be copied without allocating. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "base/digest.h"

DigestKey digest_key(const uint8_t secret[DIGEST_SECRET_SIZE])
{
    uint8_t block[SHA256_CBLOCK] = {0};
    DigestKey key;

    memcpy(block, secret, DIGEST_SECRET_SIZE);
    hasher_start(&key.primed, NULL);
    hasher_add(&key.primed, block, sizeof block);
    return key;
}

void hasher_start(Hasher *hasher, const DigestKey *key)
{
    if (key)
        *hasher = key->primed;
    else
        SHA256_Init(&hasher->state);
}

void hasher_add(Hasher *hasher, const void *data, size_t size)
{
    SHA256_Update(&hasher->state, data, size);
}

void hasher_add_part(Hasher *hasher, Text part)
{
    uint32_t size = GUINT32_TO_LE((uint32_t)part.size);

    hasher_add(hasher, &size, sizeof size);
    hasher_add(hasher, part.data, part.size);
}

Digest hasher_finish(Hasher *hasher)
{
    uint8_t whole[SHA256_DIGEST_LENGTH];
    Digest digest;

    SHA256_Final(whole, &hasher->state);
    memcpy(digest.bytes, whole, DIGEST_SIZE);
    return digest;
}

Digest digest_of(const DigestKey *key, const void *data, size_t size)
{
    Hasher hasher;

    hasher_start(&hasher, key);
    hasher_add(&hasher, data, size);
    return hasher_finish(&hasher);
}

guint digest_table_hash(gconstpointer digest)
{
    guint hash;

    memcpy(&hash, digest, sizeof hash);
    return hash;
}

gboolean digest_table_equal(gconstpointer a, gconstpointer b)
{
    return digest_equal(*(const Digest *)a, *(const Digest *)b);
}
