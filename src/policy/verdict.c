#include "policy/verdict.h"

Verdict verdict_of(ReuseKind reuse, Turn turn, Span wait)
{
    bool is_shut = turn.kind != TURN_NOW && turn.kind != TURN_BUSY;

    if (reuse == REUSE_WHILE_REFRESHING || (reuse != REUSE_NOT && is_shut))
        return VERDICT_STALE;
    if (turn.kind == TURN_NOW)
        return VERDICT_SEND;
    if (turn.kind == TURN_UNRECORDED)
        return VERDICT_UNRECORDED;
    if (turn.kind == TURN_HALTED)
        return VERDICT_HALTED;
    if (turn.wait.us <= wait.us)
        return VERDICT_HOLD;
    return reuse == REUSE_NOT ? VERDICT_TOO_LATE : VERDICT_STALE;
}
