/* HTTP dates (RFC 9110 5.6.7). */
#pragma once

#include "base/time.h"

typedef struct {
    char text[32];
} DateText;

/* `now` settles the century of a two-digit year. NULL, like any other non-date, gives false. */
bool date_parse(const char *text, WallTime now, WallTime *time);
DateText date_format(WallTime time);
