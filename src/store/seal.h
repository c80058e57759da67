/* Encrypts what echoes a request's credentials, so that only a request with them can read it. */
#pragma once

#include "policy/freshness.h"
#include "store/entry.h"

typedef struct {
    uint8_t bytes[2 * DIGEST_SIZE];
} SealKey;

/*
 * What a request's answer may be sealed under: its credentials, or only those in its key. A body
 * may hold a key that weir cannot recognise, so its digest counts as one.
 */
GPtrArray *seal_credentials(const Lookup *lookup, bool keyed_only);

/* `credentials` are strings, in any order. */
SealKey seal_key(const DigestKey *secret, const GPtrArray *credentials);

/* AES-256-GCM. Unsealing gives NULL for another key or for damage. */
GBytes *seal_bytes(const SealKey *key, Text plain);
GBytes *unseal_bytes(const SealKey *key, Text sealed);

/*
 * Whether the fields or the closed body, as it is or decoded, hold one of the credentials. A body
 * that cannot be decoded, or that grows beyond reason, is taken to. Reads the whole body.
 */
bool seal_is_needed(const GPtrArray *credentials, const Entry *entry);
