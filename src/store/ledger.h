/*
 * The ledger: writes the gates' pages to a book, and tells whether what it reads can be believed.
 *
 * Every row has a checksum, rows are numbered without a gap, and a witness names the last one. A
 * ledger that fails any of these is damaged. One that cannot be written is not: the witness is
 * marked as being ahead, and the gates run from memory until a summary can be written.
 *
 * Calls block, and are for one thread at a time. Nothing here reads a clock.
 */
#pragma once

#include "policy/gate/batch.h"
#include "policy/journal.h"
#include "store/book.h"
#include "store/witness.h"

typedef struct Ledger Ledger;

typedef struct {
    Book *book; /* the ledger takes these three */
    Witness *witness;
    Ledger *predecessor; /* or NULL: the folder's own, to inherit from if it was the last used */
    bool read_only;
    uint8_t secret[DIGEST_SECRET_SIZE]; /* random, in case the book is new */
    uint64_t instance;                  /* random, in case the witness is */
    void (*notice)(const char *text);   /* for the log */
} LedgerSetup;

Ledger *ledger_new(const LedgerSetup *setup);

/* The ledger of a state folder, or the shared one if `database` is not NULL. Opens nothing yet. */
Ledger *ledger_new_stored(const char *state, const char *database, bool read_only,
                          void (*notice)(const char *text), GError **error);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

bool ledger_is_shared(const Ledger *ledger);

/* The same for every run in this state folder. */
uint64_t ledger_instance(const Ledger *ledger);

/*
 * Records the batch and brings back the news; until one has succeeded, the whole ledger. The
 * receipt is filled in any case. Returns false, with the cause, if it says `blocked`.
 */
bool ledger_exchange(Ledger *ledger, const Batch *batch, Receipt *receipt, GError **error);

/* For a shared ledger: blocks until ledger_wake(), or until there may be news, and says which. */
bool ledger_wait(Ledger *ledger);
void ledger_wake(Ledger *ledger); /* for any thread */

/* Gives the journal the sound pages, from the newest back, for as long as it has room. */
bool ledger_read_journal(Ledger *ledger, Journal *journal, GError **error);
