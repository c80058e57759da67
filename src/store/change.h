/* One change to the cache, on its way through the writer and then the shared database. */
#pragma once

#include "store/filter.h"

typedef enum {
    CHANGE_PUT,
    CHANGE_FORGET, /* every copy of label.url */
    CHANGE_DROP,   /* the copy with label.id, which is damaged */
    CHANGE_PURGE,  /* what the filter selects, up to label.id */
} ChangeKind;

typedef struct {
    ChangeKind kind;
    Label label;
    bool from_elsewhere; /* it came from the shared database, and does not go back there */

    Entry *entry;
    const DigestKey *secret;
    GPtrArray *credentials, *keyed_credentials;
    Echo echo; /* known before any search */
    WallTime expires;
    GArray *replaced; /* ids */
    Record record;    /* once it is prepared */
    bool saved;

    Filter *filter;
    int64_t cursor, count;
    GError *error;

    LoopCall done;
    Purged purged;
    void *data;
} Change;

Change *change_new(ChangeKind kind, Tag url, int64_t id);
void change_free(Change *change);

/* Tells whoever waits for it. */
void change_report(const Change *change);

/* Makes the record of a put, sealed if need be. May read the whole body. A put with no record is
 * not stored. */
void change_prepare(Change *change);

/* Whether it is a put whose body is stored as a file. */
bool change_is_bulky(const Change *change);

/* Roughly the memory that it holds, and what it adds to cache.db. */
int64_t change_weight(const Change *change);
