#include "store/change.h"

Change *change_new(ChangeKind kind, Tag url, int64_t id)
{
    Change change = {.kind = kind, .label = {.id = id, .url = url}};

    return g_memdup2(&change, sizeof change);
}

void change_free(Change *change)
{
    g_free(change->label.name);
    g_clear_pointer(&change->entry, entry_unref);
    g_clear_pointer(&change->credentials, g_ptr_array_unref);
    g_clear_pointer(&change->replaced, g_array_unref);
    record_clear(&change->record);
    g_clear_pointer(&change->filter, filter_free);
    g_clear_error(&change->error);
    g_free(change);
}

void change_prepare(Change *change)
{
    /* What echoes one caller's credentials cannot be sealed for a caller who has none. */
    if (change->record.head || (change->confidential && change->credentials->len == 0))
        return;

    bool seal = change->confidential || seal_is_needed(change->credentials, change->entry);
    spool_set_confidential(change->entry->body, seal);
    change->record = record_make(change->secret, &change->label, change->entry,
                                 seal ? change->credentials : NULL);
}

bool change_is_bulky(const Change *change)
{
    return change->entry && spool_size(change->entry->body) > SPOOL_MEMORY_LIMIT;
}

int64_t change_weight(const Change *change)
{
    const int64_t overhead = 2048;

    return overhead + (change->entry ? (int64_t)entry_footprint(change->entry) : 0);
}
