/*
 * Hides a body on disk: AES-256 in counter mode, so that any part can be read by itself.
 *
 * Each key is random and serves one body. The body's digest, kept with the key, shows any change.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VEIL_KEY_SIZE = 32 };

/* All zero is no veil: the bytes stay as they are. */
typedef struct {
    bool on;
    uint8_t key[VEIL_KEY_SIZE];
} Veil;

Veil veil_new(void);

/* Puts the veil on, or takes it off, in place. `offset` is that of `data` within the body. */
void veil_apply(const Veil *veil, int64_t offset, void *data, size_t size);
