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

Secret secret_new(void);

/* False if it is missing or damaged. */
bool secret_load(const char *state, Secret *secret);

/* A failure is logged: this run's copies will then be of no use to the next. */
void secret_save(const char *state, const Secret *secret);
