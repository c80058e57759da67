/*
 * The requests waiting at one gate. The oldest whose limits are all free goes next, clients first.
 *
 * Requests of one route wait in one line, of which only the head is looked at. One that is kept
 * back by something of its own (its URL, credentials or host) stands aside until that is over.
 */
#pragma once

#include "policy/gate/usage.h"

typedef struct {
    Applicant applicant;
    bool background;
    uint64_t serial;      /* its age */
    GSequenceIter *place; /* NULL while it is not queued */
    MonoTime aside_until;
} Waiter;

/* Starts all zero. */
typedef struct {
    GSequence **lines; /* by lane; each is made when first needed */
    guint lanes;
    GSequence *aside;
    guint length;
} Queue;

/* It is empty. */
void queue_clear(Queue *queue);

void queue_add(Queue *queue, const Usage *usage, Waiter *waiter, MonoTime now);
void queue_remove(Queue *queue, Waiter *waiter);

/* Whatever made some stand aside may have gone away early. */
void queue_recall(Queue *queue);

/* Appends every Waiter, in no order. */
void queue_list(const Queue *queue, GPtrArray *waiters);

/* Appends the head of each line, and the first few that stand aside for their URLs. */
void queue_list_next(const Queue *queue, const Usage *usage, MonoTime now, GPtrArray *waiters);

/* Whether some waiter needs the same slots. */
bool queue_has_alike(const Queue *queue, const Usage *usage, const Applicant *applicant);

typedef struct {
    Waiter *waiter; /* the next to go, or NULL if none can by the horizon */
    MonoTime at;    /* when it may go; else the first moment at which one might */
} Pick;

Pick queue_pick(Queue *queue, Usage *usage, MonoTime now, MonoTime horizon);

/* A forecast and its cause, of which at most one is set. */
typedef struct {
    Turn turn;
    const Limit *limit;
    const Hold *hold;
    bool damage;
    int64_t ahead; /* in the queue */
} Verdict;

/* The waiter need not be queued. */
Verdict queue_forecast(const Queue *queue, Usage *usage, const Waiter *waiter, const Reading *now);
