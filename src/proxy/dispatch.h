/*
 * Finds a request its answer: from the cache, from a fetch already under way, or through the gate.
 *
 * Clients, polls and watches all come through here. Everything runs on the loop's thread.
 */
#pragma once

#include "config/config.h"
#include "net/origin.h"
#include "proxy/answer.h"
#include "proxy/keeper.h"
#include "store/cache.h"

typedef struct Dispatch Dispatch;
typedef struct Waiter Waiter;

typedef struct {
    const Request *request; /* copied */
    Spool *body;            /* finished, or NULL */
    Span wait;              /* how long it may be held at the gate */
    bool background;        /* gives way to clients */
    bool refresh;           /* only the origin's answer will do, however fresh a copy is */
    bool uncached;          /* takes nothing from the cache, leaves nothing, and shares no fetch */
    bool buffered;          /* answer only once the body is whole */
    /*
     * Optional. Called when the gate lets its fetch go, just before the first byte. The answer is
     * then sure to follow unless the waiter is cancelled.
     */
    LoopCall sending;
} Order;

/* The callee owns the answer. The waiter is gone by then. */
typedef void (*Answered)(Answer *answer, void *data);

/*
 * `answered` is called once, never before this returns. An answer on which the route's poll-while
 * holds, and its poll-until does not, is never stored.
 */
Waiter *dispatch_fetch(Dispatch *dispatch, const Order *order, Answered answered, void *data);

/* No answer will come. A fetch that no one else wants is dropped if it has not been sent. */
void waiter_cancel(Waiter *waiter);

/* TURN_NOW unless the waiter's fetch is queued at its gate. */
Turn waiter_forecast(Waiter *waiter);

/* Opens the ledger and the cache. `listeners` must outlive it. */
Dispatch *dispatch_open(Loop *loop, Config *config, const GPtrArray *listeners, GError **error);
void dispatch_reload(Dispatch *dispatch, Config *config);

/* Turns away what has not been sent, now and from now on. */
void dispatch_drain(Dispatch *dispatch);
bool dispatch_is_busy(const Dispatch *dispatch);

/* Every waiter has been answered or cancelled. Abandons the fetches in flight. */
void dispatch_free(Dispatch *dispatch);

/* How this proxy signs Via, so that it knows a request that comes round again. Any thread. */
const char *dispatch_via(const Dispatch *dispatch);

Origins *dispatch_origins(const Dispatch *dispatch);
Loop *dispatch_loop(const Dispatch *dispatch);
Config *
dispatch_config(const Dispatch *dispatch); /* the current one; take a reference to keep it */
Keeper *dispatch_keeper(const Dispatch *dispatch);
Cache *dispatch_cache(const Dispatch *dispatch);

/* Requests that have no answer yet. */
unsigned dispatch_waiting(const Dispatch *dispatch);
