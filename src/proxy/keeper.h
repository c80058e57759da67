/*
 * The keeper of the gates: queues requests, and lets each go once that is safe and recorded.
 *
 * Everything here runs on the loop's thread. No callback is made from inside one of these calls.
 */
#pragma once

#include "http/request.h"
#include "policy/journal.h"
#include "policy/rulebook.h"
#include "policy/turn.h"
#include "sys/loop.h"

typedef struct Keeper Keeper;
typedef struct Ticket Ticket;

/* `database` may be NULL. Damage and a full disk are survived; a newer format is an error. */
Keeper *keeper_open(Loop *loop, const char *state, const char *database, Rulebook *rulebook,
                    bool clock_trusted, GError **error);

/*
 * A keeper that reads the ledger once and changes nothing, for when no proxy runs. It serves only
 * for keeper_forecast(), keeper_explain(), keeper_report() and keeper_trouble().
 */
Keeper *keeper_peek(const char *state, const char *database, Rulebook *rulebook, bool clock_trusted,
                    GError **error);

/* Usage, holds and queues carry over. */
void keeper_reload(Keeper *keeper, Rulebook *rulebook, bool clock_trusted);

/* All tickets have been ended or cancelled. Writes down what is still in hand, but makes no
 * call that keeper_when_recorded() still owes. */
void keeper_free(Keeper *keeper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keeper, keeper_free)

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

/*
 * Shows the keeper an answer's head, once, so that it can hold the gate. Returns whether the answer
 * is a refusal or a halt. Such a hold binds at once, even on tickets about to get their `go`.
 */
bool ticket_observe(Ticket *ticket, int status, const Fields *fields, Rebuke rebuke);

/* Calls `done` once all so far, or only the holds, would outlive a crash or cannot be made to. */
void keeper_when_recorded(Keeper *keeper, bool holds_only, LoopCall done, void *data);

/* Frees the ticket. */
void ticket_end(Ticket *ticket, Ending ending);

/* GateReport, by name: every API's gate, then those of other hosts that are not idle. */
GPtrArray *keeper_report(Keeper *keeper);

/* What ails the ledger at present, as a clause, or NULL. */
const char *keeper_trouble(const Keeper *keeper);

/* JournalLine, oldest first: the last few that this process wrote. */
GPtrArray *keeper_recent(Keeper *keeper);

/*
 * Holds a gate for `span`, or until released if that is SPAN_FOREVER. `gate` is an API's name, a
 * host[:port] or a URL. Both return the gate's name; keeper_when_recorded() tells when it is safe.
 */
char *keeper_hold(Keeper *keeper, const char *gate, Span span, GError **error);

/*
 * Lifts a gate's holds, and what was assumed of it after damage; of every gate, if `gate` is NULL.
 * Sends that are on record still count.
 */
char *keeper_release(Keeper *keeper, const char *gate, GError **error);

/*
 * JournalLine, oldest first: the last `limit` of the gate (NULL for all). It reads the ledger
 * itself and may block, so it is for a command's own process, whether or not a proxy runs.
 */
GPtrArray *keeper_read_journal(const char *state, const char *database, const Rulebook *rulebook,
                               const char *gate, unsigned limit, GError **error);
