/*
 * The thread that works the ledger, so that no sync holds up the loop.
 *
 * It takes one batch at a time. Whatever happens meanwhile goes into the next, so commits are
 * grouped exactly as far as the disk makes them wait.
 */
#pragma once

#include "store/ledger.h"
#include "sys/loop.h"

typedef struct Scribe Scribe;

/* Both are called on the loop's thread. */
typedef struct {
    void (*settled)(void *data, const Receipt *receipt);
    LoopCall news; /* a shared ledger may have some; a batch will fetch it */
} ScribeEvents;

/* The ledger is the scribe's to use until it is stopped. */
Scribe *scribe_start(Loop *loop, Ledger *ledger, const ScribeEvents *events, void *data);

/* Takes the batch. The last has been settled. */
void scribe_submit(Scribe *scribe, Batch batch);

/* Finishes the batch in hand, and reports it before returning. Nothing is reported afterwards. */
void scribe_stop(Scribe *scribe);
