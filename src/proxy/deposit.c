/* What a fetch leaves in the cache, and takes out of it. */
#include "base/counters.h"
#include "proxy/fetch.h"

bool fetch_may_store(const Fetch *fetch)
{
    const Flight *flight = fetch->flight;

    return flight->errand.cached && !flight->is_outdated && !fetch->is_refusal &&
           !fetch->reception.is_interim && strcmp(fetch->forward.method, "HEAD") != 0 &&
           spool_size(fetch->reception.body) <= flight->dispatch->config->max_object;
}

void fetch_invalidate(Fetch *fetch)
{
    Flight *flight = fetch->flight;
    const Errand *errand = &flight->errand;
    g_autoptr(GPtrArray) urls = storing_invalidated(
        errand->request, fetch_settings(fetch), fetch->reception.status, &fetch->reception.fields);

    for (guint i = 0; i < urls->len; i++) {
        Url url;
        if (url_parse(urls->pdata[i], &url, NULL))
            flights_invalidate(flight->dispatch,
                               key_of_url(errand->lookup.secret, &url,
                                          rulebook_route(errand->config->rulebook, &url)),
                               flight);
    }
}

Storing fetch_decide_storing(Fetch *fetch, Copy *copy)
{
    const Entry *stored = fetch->reception.stored;

    return fetch_may_store(fetch)
               ? storing_decide(fetch->reception.lookup, copy, stored ? &stored->copy : NULL)
               : STORING_SKIP;
}

static Entry *entry_for_recheck(const Entry *previous, const Copy *latest)
{
    Copy copy = previous->copy;

    copy.fields = fields_copy(&copy.fields);
    copy.sent = latest->sent;
    copy.delay = latest->delay;
    copy.rechecking_since = latest->rechecking_since;
    return entry_new(copy, previous->body);
}

static void put(Fetch *fetch, Entry *entry)
{
    Flight *flight = fetch->flight;
    bool is_scarce = fetch_settings(fetch)->metered;
    /* A call that is cheap to make again is not worth a client's wait for the disk. */
    bool waits = is_scarce || flight->lease;

    fetch->owed += waits;
    cache_put(flight->dispatch->cache, fetch->reception.lookup, entry, waits ? fetch_settle : NULL,
              fetch);
    counter_add(COUNTER_STORES);
    if (is_scarce)
        flights_notice_copy(flight);
}

const char *fetch_store(Fetch *fetch)
{
    Reception *reception = &fetch->reception;

    reception->copy.body = reception_digest(reception);
    Storing storing = fetch_decide_storing(fetch, &reception->copy);
    if (storing == STORING_SKIP)
        return fetch->is_refusal ? "a refusal" : "not stored";
    if (!reception_is_surely_whole(reception))
        return "not stored: it has no length, so it may have been cut off";

    g_autoptr(Entry) entry = storing == STORING_KEEP
                                 ? reception_entry(reception, false)
                                 : entry_for_recheck(reception->stored, &reception->copy);
    if (storing == STORING_RECHECK && !reception->copy.is_data && entry->copy.is_data)
        fetch->substitute = entry_ref(entry);
    put(fetch, entry);
    return storing == STORING_KEEP ? "stored" : "nothing new, to be rechecked";
}
