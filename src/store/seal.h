/* Encrypts what echoes a request's credentials, so that only a request with them can read it. */
#pragma once

#include "store/entry.h"

typedef struct {
    uint8_t bytes[2 * DIGEST_SIZE];
} SealKey;

/* `credentials` are strings, as redaction_credentials() gives them, in any order. */
SealKey seal_key(const DigestKey *secret, const GPtrArray *credentials);

/* AES-256-GCM. Unsealing gives NULL for another key or for damage. */
GBytes *seal_bytes(const SealKey *key, Text plain);
GBytes *unseal_bytes(const SealKey *key, Text sealed);

/*
 * Whether the fields or the closed body, as it is or decoded, hold one of the credentials. A body
 * that cannot be decoded, or that grows beyond reason, is taken to. Reads the whole body.
 */
bool seal_is_needed(const GPtrArray *credentials, const Entry *entry);
