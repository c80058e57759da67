/*
 * The witness: a small file that says how far the ledger had got.
 *
 * A database that loses its last commits looks perfectly sound. The witness is synced after each
 * commit and before the send, so a ledger that is behind it has lost something that matters.
 */
#pragma once

#include "base/digest.h"

/* Within one sector, so that it is written whole or not at all, and never needs more room. */
enum { WITNESS_SIZE = 64 };

typedef struct {
    uint64_t instance; /* names this state folder among those that share a ledger */
    Digest ledger;     /* its identity */
    int64_t number;    /* of the last page, with that page's checksum */
    uint32_t sum;
    bool shared; /* the ledger is in a database */
    bool ahead;  /* requests may have been sent that the ledger has not been told of */
} Testimony;

typedef enum { WITNESS_ABSENT, WITNESS_GARBLED, WITNESS_SOUND } WitnessState;

/* Where the bytes are kept. */
typedef struct Witness Witness;

struct Witness {
    /* What a short file lacks is left as it was. */
    bool (*load)(Witness *witness, uint8_t bytes[WITNESS_SIZE], bool *present, GError **error);
    bool (*save)(Witness *witness, const uint8_t bytes[WITNESS_SIZE], GError **error);
    void (*free)(Witness *witness);
};

Witness *witness_new_file(const char *path);

/* Fills `testimony` only if the witness is sound. A newer format is ERROR_TOO_NEW. */
bool witness_read(Witness *witness, WitnessState *state, Testimony *testimony, GError **error);
bool witness_write(Witness *witness, const Testimony *testimony, GError **error);
