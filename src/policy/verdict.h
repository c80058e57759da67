/* What becomes of a request with no fresh copy. The dispatcher acts on it; `weir explain` tells it.
 */
#pragma once

#include "policy/freshness.h"
#include "policy/turn.h"

typedef enum {
    VERDICT_SEND,
    VERDICT_HOLD,  /* until its turn */
    VERDICT_STALE, /* the stale copy, with a refresh queued */
    VERDICT_UNRECORDED,
    VERDICT_HALTED,
    VERDICT_TOO_LATE,
} Verdict;

/* `wait` is how long it may still be held. */
Verdict verdict_of(ReuseKind reuse, Turn turn, Span wait);
