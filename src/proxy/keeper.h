/*
 * The keeper of the gates: queues requests, and lets each go once that is safe and recorded.
 *
 * Everything here runs on the loop's thread. No callback is made from inside one of these calls.
 */
#pragma once

#include "http/request.h"
#include "policy/rulebook.h"
#include "sys/loop.h"

typedef struct Keeper Keeper;
typedef struct Ticket Ticket;

/* `database` may be NULL. Damage and a full disk are survived; a newer format is an error. */
Keeper *keeper_open(Loop *loop, const char *state, const char *database, Rulebook *rulebook,
                    bool clock_trusted, GError **error);

/* Usage, holds and queues carry over. */
void keeper_reload(Keeper *keeper, Rulebook *rulebook, bool clock_trusted);

/* All tickets have been ended or cancelled. Writes down what is still in hand. */
void keeper_free(Keeper *keeper);

typedef enum {
    TURN_NOW,
    TURN_BUSY, /* behind requests in flight or queued, with no interval or quota to wait out */
    TURN_INTERVAL,
    TURN_QUOTA,
    TURN_HELD,       /* by a refusal, a rate-limit header, `weir hold` or a damaged ledger */
    TURN_PAUSED,     /* the host could not be reached a moment ago */
    TURN_HALTED,     /* until `weir release` */
    TURN_UNRECORDED, /* the ledger or database cannot record a send, or there are too many gates */
} TurnKind;

typedef struct {
    TurnKind kind;
    Span wait; /* the least it can be, queue included; SPAN_FOREVER when halted */
} Turn;

/* When a client's request would go if it were queued now. */
Turn keeper_forecast(Keeper *keeper, const Request *request);

/* The cause of that forecast as a clause, naming the gate and the setting that would change it. */
char *keeper_explain(Keeper *keeper, const Request *request);

typedef struct {
    /* The send is on record. No byte may leave after `deadline`. ticket_end() must follow. */
    void (*go)(void *data, MonoTime deadline);
    /*
     * It is still queued, but the outlook has worsened by more than the passing of requests ahead:
     * a hold, a halt, a pause, a reload or a ledger that cannot record. See ticket_forecast().
     */
    void (*delayed)(void *data);
} TicketEvents;

/* `request` must outlive the ticket. Background requests give way to those of clients. */
Ticket *keeper_enqueue(Keeper *keeper, const Request *request, bool background,
                       const TicketEvents *events, void *data);

/* These three are for a ticket that has not had its `go`. */
void ticket_promote(Ticket *ticket); /* a client now waits for it */
Turn ticket_forecast(Ticket *ticket);
void ticket_cancel(Ticket *ticket); /* frees it */

/* What the conditions of the route made of an answer. The keeper knows 429 and 503 itself. */
typedef enum { REBUKE_NONE, REBUKE_REFUSAL, REBUKE_HALT } Rebuke;

/*
 * Shows the keeper an answer's head, once, so that it can hold the gate. Returns whether the answer
 * is a refusal or a halt. Such a hold binds at once, even on tickets about to get their `go`.
 */
bool ticket_observe(Ticket *ticket, int status, const Fields *fields, Rebuke rebuke);

/* Calls `done` once all holds so far would outlive a crash, or cannot be made to. */
void keeper_when_recorded(Keeper *keeper, LoopCall done, void *data);

typedef enum {
    ENDING_ANSWERED, /* a response head came, and the exchange is over */
    ENDING_LOST,     /* bytes may have left, but no head came */
    ENDING_UNSENT,   /* provably no byte left; the host is paused for a moment */
} Ending;

/* Frees the ticket. */
void ticket_end(Ticket *ticket, Ending ending);
