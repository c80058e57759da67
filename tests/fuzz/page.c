/* A page of the ledger. */
#include "fuzz.h"
#include "policy/gate/record.h"

static void fuzz(Text input)
{
    g_autoptr(GBytes) page = g_bytes_new(input.data, input.size);
    PageReader reader = page_open(page);
    size_t count = 0;

    while (page_next(&reader)) {
        const Record *record = &reader.record;

        count++;
        g_assert_cmpuint(count, <=, input.size);
        g_assert_cmpuint(strlen(record->host), <, input.size);
        g_assert_cmpuint(strlen(record->match), <, input.size);
        g_assert_cmpuint(strlen(record->text), <, input.size);
    }
}
