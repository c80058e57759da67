/* What the reading and the writing of a ledger share. */
#pragma once

#include "base/error.h"
#include "store/ledger.h"

struct Ledger {
    LedgerSetup setup; /* with the secret and instance as they have been found */
    Book *book;
    bool loaded, reload_due;
    Testimony reached; /* the last page that was read or written */
    Testimony owed;    /* what the witness is to say */
    bool witness_due;

    GArray *backlog;      /* Row: our pages that are not known to be in the book */
    uint64_t run, serial; /* of our last page */
    uint64_t recorded;
    bool needs_summary; /* the book lacks something that only a summary can give it */
    bool spoiled;       /* the book is to be set aside first */
    char *trouble;
    bool blocked;
};

void ledger_notice(const Ledger *ledger, const char *format, ...) G_GNUC_PRINTF(2, 3);
uint32_t ledger_checksum(const Ledger *ledger, GBytes *body, int64_t number);
void ledger_owe_witness(Ledger *ledger, bool ahead);
bool ledger_open_book(Ledger *ledger, GError **error);
bool ledger_check_against(Ledger *ledger, const Testimony *testimony, GError **error);
bool ledger_catch_up(Ledger *ledger, int64_t before, Receipt *receipt, GError **error);
bool ledger_load(Ledger *ledger, Receipt *receipt, GError **error);
