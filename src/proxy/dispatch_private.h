/*
 * What the parts of the dispatcher share.
 *
 * A waiter is one request in search of an answer. A flight is one trip through the gate, for all
 * the waiters that would send the same thing. A fetch is the part of a flight after the send.
 */
#pragma once

#include "proxy/dispatch.h"

enum { WAITER_LIMIT = 50000, FLIGHT_LIMIT = 50000 };

typedef struct Flight Flight;
typedef struct Fetch Fetch;

struct Dispatch {
    Loop *loop;
    Config *config;
    Keeper *keeper;
    Cache *cache;
    Origins *origins;
    char *via;
    bool draining, closing;
    struct {
        MonoTime until;
        unsigned lines, skipped;
    } refusal_log; /* keeps a client in a loop from filling the disk */
    GQueue waiters, flights;
    GHashTable *joinable; /* Flight, by its id */
    GHashTable *by_url;   /* the flights that may fill the cache */
};

/* A request as the dispatcher holds it, with the rules that it was last read under. */
typedef struct {
    Request *request;
    Spool *body;
    Config *config;
    Lookup lookup;
    bool cached; /* it may use the cache and share a flight */
    Found found;
} Errand;

void errand_init(Errand *errand, Dispatch *dispatch, const Request *request, Spool *body,
                 bool may_cache);
void errand_clear(Errand *errand);

/* Follows a reload. */
void errand_update(Errand *errand, Dispatch *dispatch);
void errand_set_found(Errand *errand, Found found);
bool errand_has_key(const Errand *errand, const Key *key);

struct Waiter {
    GList link, flight_link;
    Dispatch *dispatch;
    Errand errand;
    bool background, refresh, buffered;
    bool alone; /* a shared answer turned out not to be for it */
    bool loading, cancelled;
    MonoTime deadline;
    Timer timer; /* its deadline, and then the delivery of its answer */
    Flight *flight;
    Answer *answer;
    LoopCall sending;
    Answered answered;
    void *data;
};

/* Looks in the cache, and goes on from there. Leaves its flight first, as do the next four. */
void waiter_start(Waiter *waiter);
void waiter_answer(Waiter *waiter, Answer *answer);

/* The origin failed: a stale copy if one is allowed, else `failure`. */
void waiter_fail(Waiter *waiter, Answer *failure);

/* Answers it if the gate would keep it too long, or a stale copy may stand in. */
void waiter_screen(Waiter *waiter);

/* Answers it if the cache has since been given a fresh copy for it. */
void waiter_look_again(Waiter *waiter);

bool waiter_has_fallback(const Waiter *waiter);

/* Why the origin is asked: RFC 9211's fwd. */
const char *waiter_reason(const Waiter *waiter);
void waiter_free(Waiter *waiter);

typedef enum { FLIGHT_NEW, FLIGHT_LEASING, FLIGHT_LOADING, FLIGHT_QUEUED, FLIGHT_SENT } FlightState;

struct Flight {
    GList link, url_link;
    Dispatch *dispatch;
    Errand errand;
    Digest id, url;
    bool is_joinable, is_listed;
    FlightState state;
    GQueue waiters;
    const char *reason; /* its first waiter's */
    Waiter *leader;     /* whose request this is, while it waits */
    bool is_refresh;    /* goes ahead even if no one waits */
    bool is_urgent;     /* a client has joined */
    bool is_outdated;   /* its answer must not be stored */
    Timer settle;       /* takes the next step outside the call that made it due */
    Lease *lease;
    Ticket *ticket;
    Fetch *fetch;
};

/* Puts the waiter on an equal flight or a new one. False if there are too many. */
bool flight_join(Waiter *waiter);
void flight_leave(Waiter *waiter);

/* The waiter has passed its screening and will stay, so the flight takes its place in the queue. */
void flight_keep(Waiter *waiter);

/* Spares a flight that has not been sent, as far as the cache now has a fresh copy. */
void flight_look_again(Flight *flight);

/* When a flight that has not been sent would be. */
Turn flight_forecast(Flight *flight);

/* Visits each waiter; `visit` may take that one off the flight. */
void flight_visit(Flight *flight, void (*visit)(Waiter *waiter));

/* Later requests will make a flight of their own. */
void flight_close(Flight *flight);

/* Gives up the ticket and the lease, and breaks off a fetch. */
void flight_abandon(Flight *flight);
void flight_free(Flight *flight);

/* The cache has a new copy of this flight's URL, which may spare other flights their call. */
void flights_notice_copy(const Flight *flight);

/* Forgets a URL's copies, and keeps answers already on their way from bringing them back. */
void flights_invalidate(Dispatch *dispatch, Digest url, const Flight *except);

/* Sends the flight's request. The fetch answers the waiters, and frees the flight in the end. */
void fetch_start(Flight *flight, MonoTime deadline);

/* Whether a request that comes now may still have this fetch's answer. */
bool fetch_is_current(const Fetch *fetch);

/* Gives a waiter the answer, if it is already streaming. */
void fetch_offer(Waiter *waiter);
void fetch_abort(Fetch *fetch, const char *reason);
void fetch_free(Fetch *fetch);
