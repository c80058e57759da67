#include "policy/turn.h"

const char *turn_name(TurnKind kind)
{
    static const char *const names[] = {
        [TURN_NOW] = "open",          [TURN_BUSY] = "busy",
        [TURN_INTERVAL] = "interval", [TURN_QUOTA] = "quota",
        [TURN_HELD] = "held",         [TURN_PAUSED] = "paused",
        [TURN_HALTED] = "halted",     [TURN_UNRECORDED] = "unrecorded",
    };

    return names[kind];
}
