/*
 * What the ledger is made of: records, written a page to a commit.
 *
 * A record names a host, a port and a rule's `match`, never a section of the config, so it means
 * the same under any config. A summary is a page whose records stand for all earlier pages.
 *
 * A page is its head, then its records, as zigzag LEB128 numbers. A record starts with a mask of
 * the fields that differ from the record before, and gives only those: numbers as differences, a
 * digest as its bytes, a string with its NUL.
 */
#pragma once

#include "base/digest.h"
#include "policy/gate/elapsed.h"

/* The values of the enums here are stored. */
typedef enum {
    RECORD_SEND,     /* id, instance, digest (URL), span (timeout), text; stamped when it may go;
                        code is 1 if it passed over a want */
    RECORD_END,      /* id, digest, date, count (of sends), code (Ending), detail (status) */
    RECORD_WITHDRAW, /* id, digest: the send was never let go */
    RECORD_HOLD,     /* code (HoldKind), digest (whom it binds, or zero), span, count (strikes) */
    RECORD_RELEASE,  /* of one host and port, or of all if the host is "" */
    RECORD_DAMAGE,   /* anything may have been checked until `count` timeouts after the stamp */
    RECORD_JOIN,     /* instance, digest (of the terms that follow; zero when it leaves) */
    RECORD_TERM,     /* instance; a Limit as code, count, span, detail, digest (zone) and text */
    RECORD_WANT,     /* instance, digest (URL), count (1 if such a request waits, 0 if no more) */
    RECORD_KIND_COUNT
} RecordKind;

typedef enum {
    HOLD_REFUSAL,
    HOLD_EXHAUSTED, /* a rate-limit header says that a credential has no calls left */
    HOLD_MANUAL,
    HOLD_HALT,
    HOLD_PAUSE,    /* never written down */
    HOLD_ABSOLVED, /* no hold, but the note that this gate was released after damage */
    HOLD_KIND_COUNT
} HoldKind;

/* In place of the origin's clock at the end of a send. */
#define DATE_ABSENT ((WallTime){0})   /* go by our own */
#define DATE_UNKNOWN ((WallTime){-1}) /* ours is no guide either */

/* A string that is NULL is written, and read back, as "". */
typedef struct {
    RecordKind kind;
    const char *host, *match, *text; /* `match` is "" where no rule applied */
    uint16_t port;
    uint64_t id, instance;
    Digest digest;
    Stamp stamp;
    WallTime date;
    Span span;
    int64_t count;
    int code, detail;
} Record;

static inline bool digest_is_zero(Digest digest)
{
    return digest_equal(digest, (Digest){{0}});
}

const char *hold_cause(HoldKind kind);

typedef struct {
    uint64_t run, serial; /* the process that wrote it, and its place among that one's pages */
    Reading written;      /* its stamps are on this clock */
} PageHead;

/* Starts all zero, and is so again once finished. */
typedef struct {
    GByteArray *bytes;
    Record last; /* owns its strings */
} PageWriter;

void page_add(PageWriter *writer, const Record *record);
GBytes *page_finish(PageWriter *writer, const PageHead *head);
void page_discard(PageWriter *writer);

typedef struct {
    PageHead head;
    Record record; /* its strings point into the page */
    const uint8_t *at, *end;
} PageReader;

/* Safe on any bytes: reading stops at the first thing that is not a record. */
PageReader page_open(GBytes *page);
bool page_next(PageReader *reader);
