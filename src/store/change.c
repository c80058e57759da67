#include "store/change.h"

#include "http/links.h"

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
    g_clear_pointer(&change->keyed_credentials, g_ptr_array_unref);
    g_clear_pointer(&change->replaced, g_array_unref);
    record_clear(&change->record);
    g_clear_pointer(&change->filter, filter_free);
    g_clear_error(&change->error);
    g_free(change);
}

void change_report(const Change *change)
{
    if (change->purged)
        change->purged(change->count, change->error, change->data);
    if (change->done)
        change->done(change->data);
}

static bool echoes_unkeyed(const Change *put)
{
    g_autoptr(GPtrArray) unkeyed = g_ptr_array_new();

    for (unsigned i = 0; i < put->credentials->len; i++)
        if (!g_ptr_array_find_with_equal_func(put->keyed_credentials, put->credentials->pdata[i],
                                              g_str_equal, NULL))
            g_ptr_array_add(unkeyed, put->credentials->pdata[i]);
    return seal_is_needed(unkeyed, put->entry);
}

static Echo find_echo(const Change *put)
{
    if (put->echo == ECHO_ANY || echoes_unkeyed(put))
        return ECHO_ANY;
    /* A link may carry a credential that the origin has issued, and that no search would know. */
    if (put->echo || links_present(&put->entry->copy.fields) ||
        seal_is_needed(put->keyed_credentials, put->entry))
        return ECHO_KEYED;
    return ECHO_NONE;
}

void change_prepare(Change *change)
{
    if (change->record.head)
        return;

    Echo echo = find_echo(change);
    const GPtrArray *sealing[] = {NULL, change->keyed_credentials, change->credentials};

    spool_set_echo(change->entry->body, echo);
    if (echo == ECHO_ANY && change->credentials->len == 0)
        return; /* it echoes another caller's, and this one has nothing to seal it with */
    change->record = record_make(change->secret, &change->label, change->entry, sealing[echo]);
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
