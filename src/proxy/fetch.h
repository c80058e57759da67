/* What the three parts of a fetch share: the transfer, its delivery to waiters, and its deposit. */
#pragma once

#include "proxy/dispatch_private.h"
#include "proxy/reception.h"

struct Fetch {
    Flight *flight;
    Forward forward;
    Reception reception;
    Transfer *transfer;
    Ticket *ticket;
    Timer stream;  /* stops waiting for a whole body */
    Timer overrun; /* ends the exchange for the gate while the body still flows */
    bool is_observed, is_refusal;
    bool is_streaming, is_storable;
    Entry *substitute; /* the good copy that a recheck keeps in use */
    Answer *failure;
    unsigned owed; /* by the cache and the ledger, before clients may have all of it */
};

static inline const Settings *fetch_settings(const Fetch *fetch)
{
    return &fetch->flight->errand.lookup.route->settings;
}

/* One of the things `owed` is done. After the last, the waiters are answered and the flight ends.
 */
void fetch_settle(void *data);

/* Takes a waiter off the flight, with the answer or to try by itself. */
void fetch_deliver(Waiter *waiter);

/* Whether anything but the answer's own fields rules out storing it. */
bool fetch_may_store(const Fetch *fetch);
Storing fetch_decide_storing(Fetch *fetch, Copy *copy);

/* Forgets the copies that an unsafe request has outdated. */
void fetch_invalidate(Fetch *fetch);

/* For a whole answer. Returns the outcome, for the log. */
const char *fetch_store(Fetch *fetch);
