#include "base/spelling.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST_WORD = 48, MOST_SLIPS = 3 };

static bool same(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Edit distance, in which swapping two neighbours is one slip. */
static unsigned count_slips(const char *a, size_t a_size, const char *b, size_t b_size)
{
    unsigned cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};

    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (unsigned)(i + j);
                continue;
            }
            unsigned least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            least = MIN(least, cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a_size][b_size];
}

void spelling_offer(Spelling *spelling, const char *candidate)
{
    size_t typed_size = strlen(spelling->typed), size = strlen(candidate);

    if (typed_size > LONGEST_WORD || size > LONGEST_WORD)
        return;

    unsigned distance = count_slips(spelling->typed, typed_size, candidate, size);
    if (distance <= CLAMP(size / 3, 1, MOST_SLIPS) &&
        (!spelling->best || distance < spelling->distance)) {
        spelling->best = candidate;
        spelling->distance = distance;
    }
}
