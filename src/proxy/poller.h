/*
 * Runs polls: asks an origin again and again on a client's behalf, until its job is done.
 *
 * Every request goes through the dispatcher, and so the gate. Everything runs on the loop's thread.
 */
#pragma once

#include "proxy/dispatch.h"

#include <jansson.h>

#define POLLER_PATH "/_weir/polls/"

typedef struct Poller Poller;
typedef struct PollWaiter PollWaiter;

/* Resumes the stored polls. Damage and a full disk are survived; a newer format is an error. */
Poller *poller_open(Dispatch *dispatch, const char *state, GError **error);

/* For a drain: starts no more requests, but still records the answers to those that have left. */
void poller_stop(Poller *poller);

/* Every waiter has been answered or cancelled. Unfinished polls go on after the next open. */
void poller_free(Poller *poller);

/*
 * Stands in for dispatch_fetch() when a client's request has no fresh copy, and its route has
 * poll-while or poll-until. `base` is how this client reaches weir, such as
 * "http://127.0.0.1:9347". `answered` is called once, never before this returns.
 */
PollWaiter *poller_fetch(Poller *poller, const Order *order, const char *base, Answered answered,
                         void *data);

/* No answer will come. The poll goes on, unless it has sent nothing and no one else wants it. */
void poll_waiter_cancel(PollWaiter *waiter);

/*
 * A client may get a poll's result from the cache, and must not later collect it a second time.
 * While the first is true (any thread may ask), hits on routes that poll are passed to the second.
 */
bool poller_awaits_hits(const Poller *poller);
void poller_note_hit(Poller *poller, const Request *request);

/* Answers a request for anything under POLLER_PATH. */
Answer *poller_serve(Poller *poller, const Request *request, const char *base);

/*
 * The newest `limit` of the `total` polls that are not yet collected, oldest first. Each has
 * number, method, url (redacted), state, tries, limit, clients (held now), and unless it is done
 * one of next (seconds), dormant and error. It shows no ID, so it is fit for the status page.
 */
json_t *poller_list(const Poller *poller, size_t limit, size_t *total);

/*
 * Cancels the unfinished polls that `which` names, and returns how many there were. It is a number
 * from the list, an ID, a poll's own URL, or the URL that was asked for. NULL names them all.
 * The results of finished ones are given up, so that the same request starts anew.
 */
unsigned poller_cancel(Poller *poller, const char *which);
