/*
 * Where a ledger's pages are kept: a numbered run of rows, and the latest summary.
 *
 * A book only stores. What the rows mean, and whether they can be believed, is for the ledger to
 * say. For one thread at a time. A book that finds itself corrupt fails with ERROR_DAMAGED.
 */
#pragma once

#include "base/time.h"
#include "store/value.h"

/* Pages that a summary stands for are kept for `weir log` alone: so many, and so long. */
enum { BOOK_PAGES_KEPT = 1000000, BOOK_PRUNED_AT_ONCE = 50000 };
#define BOOK_TIME_KEPT span_days(32)

typedef struct {
    int64_t number; /* of a summary: the page up to which it stands for all */
    uint32_t sum;
    GBytes *body;
    WallTime written; /* not read back */
} Row;

static inline void row_clear(gpointer row)
{
    g_clear_pointer(&((Row *)row)->body, g_bytes_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Row, row_clear)

static inline GArray *rows_new(void)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));

    g_array_set_clear_func(rows, row_clear);
    return rows;
}

static inline Value row_body(const Row *row)
{
    return value_blob(g_bytes_get_data(row->body, NULL), g_bytes_get_size(row->body));
}

typedef struct Book Book;

struct Book {
    const char *name; /* for messages */
    bool shared;      /* others append to it too */

    /* A new book takes `secret`, and any other gives its own. */
    bool (*open)(Book *book, uint8_t secret[DIGEST_SECRET_SIZE], GError **error);
    bool (*is_open)(Book *book); /* and still the one that was opened */
    void (*close)(Book *book);
    void (*free)(Book *book);

    /* Leaves the body NULL if there is none. */
    bool (*read_summary)(Book *book, Row *summary, GError **error);
    /* Appends the newest `limit` rows between the two numbers, newest first. */
    bool (*read)(Book *book, int64_t after, int64_t before, int64_t limit, GArray *rows,
                 GError **error);
    /*
     * Adds rows durably, then the summary (or NULL), and prunes. A shared book gives the rows their
     * numbers. After a failure, any leading part may have been added.
     */
    bool (*append)(Book *book, Row *rows, guint count, const Row *summary, GError **error);

    /* Unless shared: moves a closed book out of the way, so that the next to be opened is new. */
    bool (*set_aside)(Book *book, GError **error);

    /* If shared: blocks until wake(), or until there may be rows past `seen`, and says which. */
    bool (*wait)(Book *book, int64_t seen);
    void (*wake)(Book *book); /* for any thread */
};

/* ledger.db in the state folder. One that is only read is empty if it does not exist. */
Book *book_new_sqlite(const char *state, bool read_only);

/* Does not connect. Fails if the URL is malformed. */
Book *book_new_postgres(const char *url, GError **error);
