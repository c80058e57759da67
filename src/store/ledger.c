#include "store/ledger.h"

#include "base/error.h"

#include <zlib.h>

/* A lone ledger that cannot be written keeps this many pages for `weir log`. */
enum { BACKLOG_MAX = 4096, JOURNAL_STRIDE = 512 };

struct Ledger {
    LedgerSetup setup; /* with the secret and instance as they have been found */
    Book *book;
    bool loaded, reload_due;
    Testimony reached; /* the last page that was read or written */
    Testimony owed;    /* what the witness is to say */
    bool witness_due;

    GArray *backlog;      /* Row: our pages that are not known to be in the book */
    uint64_t run, serial; /* of our last page */
    uint64_t recorded;
    bool needs_summary; /* the book lacks something that only a summary can give it */
    bool spoiled;       /* the book is to be set aside first */
    char *trouble;
    bool blocked;
};

static void row_clear(gpointer row)
{
    g_clear_pointer(&((Row *)row)->body, g_bytes_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Row, row_clear)

static GArray *rows_new(void)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));

    g_array_set_clear_func(rows, row_clear);
    return rows;
}

Ledger *ledger_new(const LedgerSetup *setup)
{
    Ledger *ledger = g_new0(Ledger, 1);
    Testimony testimony = {.instance = setup->instance};
    WitnessState state;

    ledger->setup = *setup;
    ledger->book = setup->book;
    ledger->backlog = rows_new();
    /* The first exchange reads it again, and reports any failure. */
    witness_read(setup->witness, &state, &testimony, NULL);
    ledger->setup.instance = setup->book->shared ? testimony.instance : 0;
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    ledger->book->free(ledger->book);
    ledger->setup.witness->free(ledger->setup.witness);
    g_array_unref(ledger->backlog);
    g_free(ledger->trouble);
    g_free(ledger);
}

bool ledger_is_shared(const Ledger *ledger)
{
    return ledger->book->shared;
}

uint64_t ledger_instance(const Ledger *ledger)
{
    return ledger->setup.instance;
}

G_GNUC_PRINTF(2, 3) static void notice(const Ledger *ledger, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ledger->setup.notice(text);
}

/* Takes in the secret, and a summary's number, so that those are checked too. */
static uint32_t checksum(const Ledger *ledger, GBytes *body, int64_t number)
{
    int64_t stored = GINT64_TO_LE(number);
    uLong sum = crc32(0, ledger->setup.secret, DIGEST_SECRET_SIZE);

    sum = crc32(sum, (const Bytef *)&stored, sizeof stored);
    return (uint32_t)crc32_z(sum, g_bytes_get_data(body, NULL), g_bytes_get_size(body));
}

static Row seal(const Ledger *ledger, GBytes *body, int64_t number)
{
    return (Row){number, checksum(ledger, body, number), g_bytes_ref(body),
                 page_open(body).head.written.wall};
}

static bool page_is_sound(const Ledger *ledger, const Row *row)
{
    return row->sum == checksum(ledger, row->body, 0);
}

static Digest identity(const Ledger *ledger)
{
    return digest_of(NULL, ledger->setup.secret, DIGEST_SECRET_SIZE);
}

static bool open_book(Ledger *ledger, GError **error)
{
    ledger->book->close(ledger->book);
    return ledger->book->open(ledger->book, ledger->setup.secret, error);
}

/* Fails with ERROR_DAMAGED unless the book has the page that was testified to, or has pruned it. */
static bool check_against(Ledger *ledger, const Testimony *testimony, GError **error)
{
    g_autoptr(GArray) rows = rows_new();
    Book *book = ledger->book;

    if (testimony->number == 0)
        return true;
    if (!book->read(book, 0, INT64_MAX, 1, rows, error) ||
        !book->read(book, testimony->number - 1, testimony->number + 1, 1, rows, error))
        return false;
    if (rows->len == 0)
        return error_set(error, ERROR_DAMAGED, "%s is missing or empty", book->name);
    if (!digest_equal(testimony->ledger, identity(ledger)))
        return error_set(error, ERROR_DAMAGED, "%s is not the one that was last used", book->name);
    if (g_array_index(rows, Row, 0).number < testimony->number ||
        (rows->len > 1 && g_array_index(rows, Row, 1).sum != testimony->sum))
        return error_set(error, ERROR_DAMAGED, "%s has gone back in time", book->name);
    return true;
}

/* Our own pages are in memory already; one that is found here need not be written again. */
static void take_page(Ledger *ledger, const Row *row, Receipt *receipt)
{
    PageHead head = page_open(row->body).head;

    if (head.run != ledger->run || receipt->whole)
        g_ptr_array_add(receipt->pages, g_bytes_ref(row->body));
    if (head.run == ledger->run && ledger->backlog->len > 0 &&
        g_bytes_equal(g_array_index(ledger->backlog, Row, 0).body, row->body))
        g_array_remove_index(ledger->backlog, 0);
}

/* Reads the pages past the last that was reached. After damage it still takes the sound ones. */
static bool catch_up(Ledger *ledger, int64_t before, Receipt *receipt, GError **error)
{
    g_autoptr(GArray) rows = rows_new();
    bool sound = true;

    if (!ledger->book->read(ledger->book, ledger->reached.number, before, INT64_MAX, rows, error))
        return false;
    for (guint i = rows->len; i-- > 0;) {
        const Row *row = &g_array_index(rows, Row, i);
        bool intact = page_is_sound(ledger, row);

        if (intact)
            take_page(ledger, row, receipt);
        sound = sound && intact && row->number - 1 == ledger->reached.number;
        ledger->reached.number = row->number;
        ledger->reached.sum = row->sum;
    }
    return sound ||
           error_set(error, ERROR_DAMAGED, "%s has a missing or altered row", ledger->book->name);
}

static bool read_book(Ledger *ledger, Receipt *receipt, GError **error)
{
    g_auto(Row) summary = {0};

    ledger->reached = (Testimony){.instance = ledger->setup.instance};
    if (!open_book(ledger, error) || !ledger->book->read_summary(ledger->book, &summary, error))
        return false;

    bool sound = !summary.body || summary.sum == checksum(ledger, summary.body, summary.number);
    if (summary.body && sound) {
        receipt->summary = g_bytes_ref(summary.body);
        ledger->reached.number = summary.number;
    }
    if (!catch_up(ledger, INT64_MAX, receipt, error))
        return false;
    /* A summary is never the last thing written. */
    if (summary.body && (!sound || ledger->reached.number == summary.number))
        return error_set(error, ERROR_DAMAGED, "%s has an altered summary", ledger->book->name);
    return true;
}

static bool check_witness(Ledger *ledger, WitnessState state, const Testimony *testimony,
                          GError **error)
{
    const char *name = ledger->book->name;

    if (state == WITNESS_GARBLED)
        return error_set(error, ERROR_DAMAGED, "the witness of %s is garbled", name);
    /* A new instance joins a shared ledger without one. */
    if (state == WITNESS_ABSENT && !ledger->book->shared && ledger->reached.number > 0)
        return error_set(error, ERROR_DAMAGED, "the witness of %s is missing", name);
    if (testimony->ahead)
        return error_set(error, ERROR_DAMAGED, "%s could not be written before weir last stopped",
                         name);
    return check_against(ledger, testimony, error);
}

static void owe_witness(Ledger *ledger, bool ahead)
{
    ledger->witness_due = ledger->witness_due || !ahead || !ledger->owed.ahead;
    ledger->owed = ledger->reached;
    ledger->owed.ahead = ahead;
}

/* Until the assumption is in the book, the witness must go on showing that there was damage. */
static void accept_damage(Ledger *ledger, const GError *damage, const Testimony *testimony,
                          Receipt *receipt)
{
    bool shared = ledger->book->shared;

    receipt->damaged = ledger->needs_summary = true;
    ledger->witness_due = false;
    if (!shared) {
        ledger->spoiled = true;
        ledger->reached.number = testimony->number;
        owe_witness(ledger, true);
    }
    notice(ledger,
           "damaged ledger: %s; %sassuming that every gate had a request in flight and every "
           "quota is spent, until the limits run out or `weir release`",
           damage->message, shared ? "" : "setting it aside and ");
}

/* Reads the whole ledger. What this process has seen of it is a better witness than the file. */
static bool load(Ledger *ledger, Receipt *receipt, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Testimony seen = ledger->reached, testimony = ledger->loaded ? seen : (Testimony){0};
    WitnessState state = WITNESS_SOUND;

    if (!ledger->loaded && !witness_read(ledger->setup.witness, &state, &testimony, error))
        return false;
    g_ptr_array_set_size(receipt->pages, 0);
    receipt->whole = true;
    if (!(read_book(ledger, receipt, &failure) &&
          check_witness(ledger, state, &testimony, &failure)) &&
        failure->code != ERROR_DAMAGED) {
        g_ptr_array_set_size(receipt->pages, 0);
        receipt->whole = false;
        ledger->reached = seen;
        ledger->reload_due = ledger->loaded;
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    ledger->loaded = true;
    ledger->reload_due = false;
    ledger->reached.ledger = identity(ledger);
    memcpy(receipt->secret, ledger->setup.secret, DIGEST_SECRET_SIZE);
    if (failure)
        accept_damage(ledger, failure, &testimony, receipt);
    else if (!ledger->needs_summary)
        owe_witness(ledger, false);
    return true;
}

static bool reconnect(Ledger *ledger, Receipt *receipt, GError **error)
{
    return open_book(ledger, error) && check_against(ledger, &ledger->reached, error) &&
           catch_up(ledger, INT64_MAX, receipt, error);
}

/* `summary` stands for every page up to `covered`, and for all of ours. */
static bool write_backlog(Ledger *ledger, GBytes *summary, int64_t covered, Receipt *receipt,
                          GError **error)
{
    g_auto(Row) sealed = summary ? seal(ledger, summary, covered) : (Row){0};
    Row *rows = (Row *)ledger->backlog->data;
    guint count = ledger->backlog->len;
    int64_t expected = ledger->reached.number + count;

    for (guint i = 0; i < count; i++) {
        rows[i].number = ledger->reached.number + 1 + i;
        rows[i].sum = checksum(ledger, rows[i].body, 0);
    }
    if (!ledger->book->append(ledger->book, rows, count, summary ? &sealed : NULL, error))
        return false;

    Row last = rows[count - 1];
    g_array_set_size(ledger->backlog, 0);
    ledger->needs_summary = ledger->needs_summary && !summary;
    if (last.number < expected)
        return error_set(error, ERROR_DAMAGED, "%s has gone back in time", ledger->book->name);
    /* Others got in first, and our claims stand only in the light of theirs. */
    if (last.number > expected && !catch_up(ledger, last.number + 1, receipt, error))
        return false;
    ledger->reached.number = last.number;
    ledger->reached.sum = last.sum;
    owe_witness(ledger, false);
    return true;
}

static bool exchange_shared(Ledger *ledger, GBytes *summary, Receipt *receipt, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Testimony before = ledger->reached;
    bool done = ledger->book->is_open(ledger->book) || reconnect(ledger, receipt, &failure);

    if (done && ledger->backlog->len > 0)
        done = write_backlog(ledger, summary, before.number, receipt, &failure);
    else if (done)
        done = catch_up(ledger, INT64_MAX, receipt, &failure);
    if (done) {
        /* A page may have been found written that had seemed to fail. */
        if (ledger->recorded < ledger->serial)
            owe_witness(ledger, false);
        return true;
    }
    /* Rows that seem to be missing may only have been pruned, which a whole reading shows. */
    if (failure->code == ERROR_DAMAGED) {
        ledger->reached = before;
        return load(ledger, receipt, error);
    }
    ledger->book->close(ledger->book);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool attest(Ledger *ledger, GError **error)
{
    if (ledger->witness_due && !ledger->setup.read_only &&
        !witness_write(ledger->setup.witness, &ledger->owed, error))
        return false;
    ledger->witness_due = false;
    return true;
}

/* Its first number is not 1, so that the loss of its summary would show. */
static bool begin_new_book(Ledger *ledger, GError **error)
{
    ledger->book->close(ledger->book);
    if (!attest(ledger, error) || !ledger->book->set_aside(ledger->book, error) ||
        !open_book(ledger, error))
        return false;
    ledger->reached.number++;
    return true;
}

/* Memory holds everything, so a book that is no longer as it was left is simply replaced. */
static bool restore(Ledger *ledger, GBytes *summary, Receipt *receipt, GError **error)
{
    g_autoptr(GError) failure = NULL;
    LedgerSetup setup = ledger->setup;

    if (!ledger->spoiled && !reconnect(ledger, receipt, &failure)) {
        ledger->setup = setup; /* another book has another secret */
        if (failure->code != ERROR_DAMAGED) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        notice(ledger, "damaged ledger: %s; writing a new one from memory, with nothing lost",
               failure->message);
        ledger->spoiled = true;
    }
    if ((ledger->spoiled && !begin_new_book(ledger, error)) ||
        !write_backlog(ledger, summary, ledger->reached.number, receipt, error))
        return false;
    ledger->spoiled = false;
    return true;
}

/* Fails if the book is behind, which stops nothing so long as the witness says so. */
static bool exchange_alone(Ledger *ledger, GBytes *summary, Receipt *receipt, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Book *book = ledger->book;

    if (ledger->backlog->len > BACKLOG_MAX)
        g_array_remove_range(ledger->backlog, 0, BACKLOG_MAX / 2);
    if (ledger->needs_summary ? !summary : ledger->backlog->len == 0)
        return true;
    if (ledger->needs_summary ? restore(ledger, summary, receipt, &failure)
        : book->is_open(book)
            ? write_backlog(ledger, summary, ledger->reached.number, receipt, &failure)
            : error_set(&failure, ERROR_SYSTEM, "%s has been removed", book->name))
        return true;
    book->close(book);
    ledger->spoiled = ledger->spoiled || failure->code == ERROR_DAMAGED;
    ledger->needs_summary = true;
    owe_witness(ledger, true);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static void note_trouble(Ledger *ledger, const GError *trouble, bool blocked)
{
    if (trouble && (!ledger->trouble || blocked != ledger->blocked))
        notice(ledger, "cannot use the ledger: %s; %s", trouble->message,
               blocked ? "sending nothing until it can be used"
                       : "running from memory, and assuming the worst if weir stops meanwhile");
    if (!trouble && ledger->needs_summary && !blocked && !ledger->blocked)
        return;
    if (!trouble && ledger->trouble)
        notice(ledger, "the ledger is in use again");
    g_free(ledger->trouble);
    ledger->trouble = trouble ? g_strdup(trouble->message) : NULL;
    ledger->blocked = blocked;
}

static void add_to_backlog(Ledger *ledger, GBytes *page)
{
    PageHead head = page_open(page).head;
    Row row = {.body = g_bytes_ref(page), .written = head.written.wall};

    g_array_append_val(ledger->backlog, row);
    ledger->run = head.run;
    ledger->serial = head.serial;
}

bool ledger_exchange(Ledger *ledger, const Batch *batch, Receipt *receipt, GError **error)
{
    g_autoptr(GError) blocker = NULL;
    g_autoptr(GError) setback = NULL;

    *receipt = (Receipt){.pages = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    if (batch->page)
        add_to_backlog(ledger, batch->page);
    if (!ledger->loaded || ledger->reload_due)
        load(ledger, receipt, &blocker);
    else if (ledger->book->shared)
        exchange_shared(ledger, batch->summary, receipt, &blocker);
    else
        exchange_alone(ledger, batch->summary, receipt, &setback);
    if (!blocker && attest(ledger, &blocker) && !receipt->whole)
        ledger->recorded = ledger->serial;

    if (!blocker || blocker->code != ERROR_TOO_NEW || ledger->loaded)
        note_trouble(ledger, blocker ? blocker : setback, blocker != NULL);
    receipt->recorded = ledger->recorded;
    receipt->blocked = blocker != NULL;
    receipt->wants_summary = ledger->needs_summary;
    receipt->trouble = g_strdup(blocker ? blocker->message : ledger->trouble);
    if (blocker)
        g_propagate_error(error, g_steal_pointer(&blocker));
    return !receipt->blocked;
}

bool ledger_wait(Ledger *ledger)
{
    return ledger->book->wait(ledger->book, ledger->reached.number);
}

void ledger_wake(Ledger *ledger)
{
    ledger->book->wake(ledger->book);
}

bool ledger_read_journal(Ledger *ledger, Journal *journal, GError **error)
{
    g_autoptr(GArray) rows = rows_new();
    int64_t before = INT64_MAX;

    if (!open_book(ledger, error))
        return false;
    do {
        g_array_set_size(rows, 0);
        if (!ledger->book->read(ledger->book, 0, before, JOURNAL_STRIDE, rows, error))
            return false;
        for (guint i = 0; i < rows->len; i++) {
            const Row *row = &g_array_index(rows, Row, i);

            if (page_is_sound(ledger, row) && !journal_add_older(journal, row->body))
                return true;
            before = MIN(before - 1, row->number);
        }
    } while (rows->len == JOURNAL_STRIDE && before > 0);
    return true;
}
