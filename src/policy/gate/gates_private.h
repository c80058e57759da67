/* What the files behind gates.h share. */
#pragma once

#include "policy/gate/fleet.h"
#include "policy/gate/gates.h"
#include "policy/gate/line.h"

#define SUMMARY_EVERY span_days(1)

/* An API's or a host's. All but its requests can be worked out again from the history. */
struct Gate {
    const Api *api;
    char *host;   /* NULL for an API */
    Usage *usage; /* NULL until needed: see gate_usage() */
    Queue queue;
    GQueue claims;  /* Pass, oldest first */
    bool contested; /* another instance's send has come to light since the claims were checked */
    Line line;

    GList due_link;       /* has data while the gate is in `due` */
    GSequenceIter *alarm; /* in `agenda`, or NULL */
    MonoTime wake;
    bool awaiting; /* it is in `awaiting` */
};

/* The gates' side of their dealings with the ledger. */
typedef struct {
    PageWriter page;
    uint64_t serial, recorded; /* of the last page taken, and of the last that is safe */
    uint64_t binding;          /* of the page with the last hold or release */
    bool loaded, blocked, unsettled;
    bool page_due, news_due, summary_due, summary_wanted;
    char *trouble;
    GBytes *taken;        /* the unsettled page */
    size_t since_summary; /* records */
    size_t summary_size;
    Span commit_time; /* the slowest of late */
    MonoTime last_batch, last_receipt, last_page, last_summary, last_announced;
} Outbox;

struct Gates {
    GatesSetup setup;
    Rulebook *rulebook;
    bool clock_trusted;
    DigestKey secret;
    Reading now;

    History *history;
    Fleet *fleet;
    Outbox outbox;
    bool stale;      /* usages no longer follow from the history */
    bool credit_due; /* some stamps may gain by the wall clock */
    bool calendars;  /* some usage depends on the wall clock, as it was at `offset` */
    Span offset;
    MonoTime next_expiry; /* of another instance's send; no later than that */
    MonoTime last_eviction;

    GHashTable *by_api, *by_host; /* Gate */
    guint sweep_at;
    GQueue due;          /* Gate: to be looked at now */
    GSequence *agenda;   /* Gate: to be looked at later */
    GPtrArray *awaiting; /* Gate: to be looked at after the next receipt */
    GQueue delayed;      /* Pass */
    guint waiting;       /* passes that have not gone */
    uint64_t serial;     /* of passes and sends */
    GHashTable *noticed; /* texts */
};

/* gates.c */
Gate *gates_find(const Gates *gates, const char *host, uint16_t port); /* or NULL */
Gate *gates_get(Gates *gates, const char *host, uint16_t port);

GPtrArray *gate_sites(const Gates *gates, const Gate *gate);
Usage *gate_usage(Gates *gates, Gate *gate);
bool gates_have_room(Gates *gates, const Gate *gate);
void gates_refresh(Gates *gates);
void gates_regroup(Gates *gates);
void gates_review_time(Gates *gates); /* after stamps have come from the ledger */

/* agenda.c */
void gate_wake(Gates *gates, Gate *gate);
void gate_sleep(Gates *gates, Gate *gate, MonoTime wake);
void gate_unschedule(Gates *gates, Gate *gate);
void gate_announce_delay(Gates *gates, Gate *gate);
void gates_note_delay(Gates *gates, Pass *pass);
void gates_forget_delay(Gates *gates, Pass *pass);

/* passage.c */
Applicant gates_applicant(const Gates *gates, const Request *request);
void gates_place(Gates *gates, Pass *pass);
Pass *gate_tend(Gates *gates, Gate *gate); /* one that may go now, or else the gate sleeps */
void gate_withdraw_claims(Gates *gates, Gate *gate);
Record gates_lost_record(const Gates *gates, const Send *send, MonoTime lost_sight);

/* holding.c */
void gates_pause(Gates *gates, const Origin *origin);

/* outbox.c */
Gate *gates_apply(Gates *gates, const Record *record); /* to memory; returns its gate, or NULL */
void gates_write(Gates *gates, const Record *record);  /* to memory and the ledger */
void gates_record(Gates *gates, const Record *record, bool in_ledger); /* one or the other */
void gates_mark_time(Gates *gates);
void gates_announce(Gates *gates);
Span gates_lead(const Gates *gates);
MonoTime gates_batch_due(const Gates *gates);

/* inbox.c */
void gates_expire_sends(Gates *gates);
