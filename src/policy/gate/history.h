/*
 * All that the ledger's records add up to, by host and apart from any config: what was sent, what
 * is in flight, and what holds there are. Gates are worked out from this, and can be again.
 */
#pragma once

#include "policy/gate/tally.h"

/* Holds on the credentials of one host. A further one holds the whole gate instead. */
enum { HOLDS_PER_HOST_MAX = 1024 };

typedef struct {
    uint16_t port;
    char *match;
    GArray *tallies; /* Tally */
    guint compact_at;
} Account;

typedef struct {
    HoldKind kind;
    uint16_t port;
    Digest whom; /* a credential; for a pause, a host and port; zero for the whole gate */
    Stamp since;
    Span span;
    int64_t strikes; /* in a row; this outlasts the hold */
} Hold;

typedef struct {
    char *host;
    GPtrArray *accounts; /* Account */
    GArray *holds;       /* Hold */
    GQueue sends;        /* Send */
} Site;

/* A send that has not ended. */
typedef struct {
    uint64_t id, instance;
    Site *site;
    Account *account;
    Digest url;
    Stamp start;
    Span timeout;
    bool in_hand;  /* this process will see it end */
    bool unlisted; /* the ledger is not told of it */
    GList link;
} Send;

typedef Horizon (*HorizonOf)(void *data, const char *host, uint16_t port);

typedef struct {
    GHashTable *sites; /* host -> Site */
    GHashTable *sends; /* id -> Send */
    bool damaged;
    Stamp damage;
    int64_t damage_timeouts; /* as in RECORD_DAMAGE */
    guint accounts;
    Site *last; /* the one last looked up, or NULL */
    HorizonOf horizon_of;
    void *data;
} History;

/* For tables keyed by host name. */
guint history_hash_host(gconstpointer host);

History *history_new(HorizonOf horizon_of, void *data);
void history_free(History *history);

/* Returns whether the record began or ended a send in flight. */
bool history_apply(History *history, const Record *record, MonoTime now);

Send *history_send(const History *history, uint64_t id);

/* A record of that kind about the send. Its strings last until the history is next pruned. */
Record send_record(const Send *send, RecordKind kind);

MonoTime hold_end(const Hold *hold);

/* The machine has slept: every stamp has a gap. */
void history_note_gap(History *history);

/* The best that stamp_credit() says of any stamp. */
Credit history_credit(History *history, const Reading *now, bool trusted);

/* Forgets all sends but those in hand, ahead of reading the ledger afresh. */
void history_forget_sends(History *history);

/* Merges and drops what is old. */
void history_prune(History *history, MonoTime now);

/* Forgets each host on which no limit or hold bears at present, unless `keep` says otherwise. */
void history_evict(History *history, bool (*keep)(void *data, const Site *site), MonoTime now);

/* Writes records that would make this history again, and counts them. */
size_t history_write(const History *history, PageWriter *writer);
