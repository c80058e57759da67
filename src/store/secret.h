/*
 * The secret behind the cache's keys and checksums, in cache.key.
 *
 * It has a file of its own so that what else was keyed with it outlives damage to cache.db.
 */
#pragma once

#include "base/digest.h"

typedef struct {
    uint8_t bytes[DIGEST_SECRET_SIZE];
} Secret;

/* False if it is missing or damaged. */
bool secret_load(const char *state, Secret *secret);

/* The secret in use, and those that were, which requests under way may still point to. */
typedef struct Keyring Keyring;

/* Makes a secret if there is none. One that cannot be saved serves for this run. */
Keyring *keyring_open(const char *state);
void keyring_free(Keyring *keyring);

/* For any thread. */
const DigestKey *keyring_key(const Keyring *keyring);
const Secret *keyring_secret(const Keyring *keyring);

/* For one thread at a time. */
void keyring_adopt(Keyring *keyring, const Secret *secret);
