#include "policy/gate/batch.h"

void batch_clear(Batch *batch)
{
    g_clear_pointer(&batch->page, g_bytes_unref);
    g_clear_pointer(&batch->summary, g_bytes_unref);
}

void receipt_clear(Receipt *receipt)
{
    if (receipt->inherited)
        receipt_clear(receipt->inherited);
    g_clear_pointer(&receipt->inherited, g_free);
    g_clear_pointer(&receipt->summary, g_bytes_unref);
    g_clear_pointer(&receipt->pages, g_ptr_array_unref);
    g_clear_pointer(&receipt->trouble, g_free);
}
