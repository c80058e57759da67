/* Finds the first of many patterns that accepts a URL, without trying them all. */
#pragma once

#include "policy/match.h"

typedef struct MatchIndex MatchIndex;

/* Borrows each Match. */
MatchIndex *match_index_new(const GPtrArray *matches);
void match_index_free(MatchIndex *index);

/* The position of the first that accepts the subject, or their number if none does. */
unsigned match_index_find(const MatchIndex *index, const Subject *subject);
