#include "http/range.h"
#include "fuzz.h"

static void fuzz(Text input)
{
    static const int64_t sizes[] = {0, 1, 1000, INT64_MAX};

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        Range range = range_parse(input.data, sizes[i]);

        if (range.kind != RANGE_SATISFIABLE)
            continue;
        g_assert_cmpint(range.offset, >=, 0);
        g_assert_cmpint(range.length, >, 0);
        g_assert_cmpint(range.length, <=, sizes[i] - range.offset);
    }
}
