/*
 * One poll: its series of requests, its result, and the record that lets it outlive a restart.
 *
 * A restored poll is dormant until its ID is known, since its requests are sealed under that.
 */
#pragma once

#include "proxy/dispatch.h"
#include "store/polls.h"

/* How long a result, or a dormant poll, waits for its client. */
#define POLL_KEEPING span_days(1)

typedef struct Poll Poll;

/* What all polls share. */
typedef struct {
    Dispatch *dispatch;
    Polls *store;
    bool stopped;                 /* no more requests are started */
    void (*finished)(Poll *poll); /* it is done, failed or cancelled; not yet saved; may be freed */
    void (*expired)(Poll *poll);  /* it is to be freed */
} PollHost;

struct Poll {
    PollHost *host;
    PollRecord record;
    Request *request; /* the client's; NULL while dormant */
    Request *job;     /* what is asked in its place once a POST has been answered, or NULL */
    Spool *body;      /* while a request that has it is still to be sent */
    Waiter *fetch;
    Timer timer;     /* the next try, or else the end of its keeping */
    unsigned faults; /* tries in a row that brought no answer */
    bool saved;
    Answer *result;

    /* For the poller. */
    GQueue waiters;
    GList in_all, in_collected;
    MonoTime collectable_until; /* by the same request, even though it counts as collected */
    bool awaits_hit;
};

/* Both take over the record. A new one has only its number, its ID and the digests. */
Poll *poll_start(PollHost *host, PollRecord record, const Request *request, Spool *body);
Poll *poll_restore(PollHost *host, PollRecord record);

/* Lets a dormant poll go on. It may finish at once. */
void poll_wake(Poll *poll, Digest id);

void poll_cancel(Poll *poll);

/* Drops a try that has not left yet. */
void poll_stop(Poll *poll);

/* Leaves its files as they are. */
void poll_free(Poll *poll);

void poll_save(Poll *poll);

/* Saves a finished poll with its result, and starts the time for which it is kept. */
void poll_keep(Poll *poll);

/* The least time until the next try, or 0 while one is under way. */
Span poll_next(const Poll *poll);

const Route *poll_route(const Poll *poll);
