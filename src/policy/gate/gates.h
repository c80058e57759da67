/*
 * All the gates of one instance: which request may go, and when.
 *
 * A request goes in four steps. It claims its slots with a record; the ledger commits that, and
 * brings back whatever other instances committed first; the claim is checked against those; and at
 * the safe moment the request is let go. A claim is made a little ahead of that moment, so that
 * the time of the commit is not added to the wait.
 *
 * Pure: no clock, disk, thread or callback into a request. The owner calls gates_set_time() first
 * whenever time may have passed, and afterwards takes the events and the batch that are due.
 */
#pragma once

#include "http/request.h"
#include "policy/gate/batch.h"
#include "policy/gate/queue.h"

/* Hosts with a history. Idle ones are forgotten to make room; failing that, a new one is refused.
 */
enum { GATES_HOSTS_MAX = 20000 };

/* How far ahead a claim is made: three times the slowest of the recent commits, within these. */
#define GATES_LEAD_LEAST span_millis(25)
#define GATES_LEAD_MOST span_millis(250)

typedef struct Gates Gates;
typedef struct Gate Gate;

typedef struct {
    uint64_t run;                     /* random */
    uint64_t instance;                /* the same for every run in one state folder */
    bool shared;                      /* other instances write to the ledger too */
    void (*notice)(const char *text); /* for the log */
} GatesSetup;

/* Nothing goes until the first receipt. */
Gates *gates_new(const GatesSetup *setup, Rulebook *rulebook, bool clock_trusted,
                 const Reading *now);
void gates_free(Gates *gates);

void gates_set_time(Gates *gates, const Reading *now);
void gates_reload(Gates *gates, Rulebook *rulebook, bool clock_trusted);

/* The process is about to end: has the time that it can vouch for written down. */
void gates_leave(Gates *gates);

typedef enum { PASS_QUEUED, PASS_CLAIMED, PASS_CONFIRMED, PASS_GONE } PassState;

/* One request's way through its gate. It lives in its owner, who reads only `deadline`. */
typedef struct {
    Waiter waiter;
    const Request *request;
    PassState state;
    Gate *gate; /* until it has gone */
    GList claim_link, delay_link;
    uint64_t send, page; /* the id of its record, and the serial of the page that holds it */
    MonoTime start, deadline;
    Span backoff;
    int status;
    WallTime date; /* the origin's clock, at `dated` */
    MonoTime dated;
} Pass;

void gates_enqueue(Gates *gates, Pass *pass, const Request *request, bool background);

/* For a pass that has not gone. */
void gates_promote(Gates *gates, Pass *pass);
void gates_cancel(Gates *gates, Pass *pass);
Turn gates_forecast_pass(Gates *gates, Pass *pass);

/* For one that has. The first returns whether the answer is a refusal or a halt. */
bool gates_observe(Gates *gates, Pass *pass, int status, const Fields *fields, Rebuke rebuke);
void gates_end(Gates *gates, Pass *pass, Ending ending);

typedef struct {
    Pass *pass; /* NULL if there is no event */
    bool go;    /* else it is still waiting, and its outlook has worsened */
} GateEvent;

GateEvent gates_next_event(Gates *gates);

/* When there may next be an event or a batch, unless something is done before. May be MONO_NEVER.
 */
MonoTime gates_next_due(const Gates *gates);

/* False if none is due, or the last has not been settled. */
bool gates_take_batch(Gates *gates, Batch *batch);

/* Takes the receipt for that batch. The first receipt of all needs no batch. */
void gates_settle(Gates *gates, const Receipt *receipt);

/* Another instance has written to the ledger, or the connection to it has changed. */
void gates_expect_news(Gates *gates);

/* The page that has, or will have, the last record so far; or else the last hold or release. */
uint64_t gates_last_page(const Gates *gates, bool holds_only);

/* Whether a page would outlive a crash, or cannot be made to. */
bool gates_page_recorded(const Gates *gates, uint64_t page);

/* SPAN_FOREVER holds until a release. With no origin, every gate is released. */
void gates_hold(Gates *gates, const Origin *origin, Span span);
void gates_release(Gates *gates, const Origin *origin);

Turn gates_forecast(Gates *gates, const Request *request);
char *gates_explain(Gates *gates, const Request *request);
GPtrArray *gates_report(Gates *gates); /* GateReport */
const char *gates_trouble(const Gates *gates);
