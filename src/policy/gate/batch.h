/* What the gates hand to the ledger, one batch at a time, and what they get back for each. */
#pragma once

#include "policy/gate/record.h"

/* With no page, it only asks for news. */
typedef struct {
    GBytes *page;
    GBytes *summary; /* or NULL; of every page so far, this one included */
} Batch;

typedef struct Receipt {
    bool whole;                         /* the pages are the whole ledger, not what is new in it */
    uint8_t secret[DIGEST_SECRET_SIZE]; /* when whole */
    bool damaged;                       /* when whole: some pages may be missing */
    GBytes *summary;                    /* when whole; or NULL */
    GPtrArray *pages;                   /* GBytes; unless whole, only other processes' */

    struct Receipt *inherited; /* when whole: the ledger used before this one, or NULL */

    uint64_t recorded;  /* the serial of our last page that a crash could no longer hide */
    bool blocked;       /* nothing more can be recorded at present */
    bool wants_summary; /* the ledger cannot be made sound without one */
    char *trouble;      /* or NULL; always set when blocked */
} Receipt;

void batch_clear(Batch *batch);
void receipt_clear(Receipt *receipt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Receipt, receipt_clear)
