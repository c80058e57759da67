/* The writing of a ledger, alone or shared. */
#include "store/ledger_private.h"

/* A lone ledger that cannot be written keeps this many pages for `weir log`. */
enum { BACKLOG_MAX = 4096 };

Ledger *ledger_new(const LedgerSetup *setup)
{
    Ledger *ledger = g_new0(Ledger, 1);
    Testimony testimony = {0};
    WitnessState state;

    ledger->setup = *setup;
    ledger->book = setup->book;
    ledger->backlog = rows_new();
    /* The first exchange reads it again, and reports any failure. */
    witness_read(setup->witness, &state, &testimony, NULL);
    if (!setup->book->shared)
        ledger->setup.instance = 0;
    else if (testimony.shared)
        ledger->setup.instance = testimony.instance;
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    g_clear_pointer(&ledger->setup.predecessor, ledger_free);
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

static Row seal(const Ledger *ledger, GBytes *body, int64_t number)
{
    return (Row){number, ledger_checksum(ledger, body, number), g_bytes_ref(body),
                 page_open(body).head.written.wall};
}

static bool reconnect(Ledger *ledger, Receipt *receipt, GError **error)
{
    return ledger_open_book(ledger, error) &&
           ledger_check_against(ledger, &ledger->reached, error) &&
           ledger_catch_up(ledger, INT64_MAX, receipt, error);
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
        rows[i].sum = ledger_checksum(ledger, rows[i].body, 0);
    }
    if (!ledger->book->append(ledger->book, rows, count, summary ? &sealed : NULL, error))
        return false;

    Row last = rows[count - 1];
    g_array_set_size(ledger->backlog, 0);
    ledger->needs_summary = ledger->needs_summary && !summary;
    if (last.number < expected)
        return error_set(error, ERROR_DAMAGED, "%s has gone back in time", ledger->book->name);
    /* Others got in first, and our claims stand only in the light of theirs. */
    if (last.number > expected && !ledger_catch_up(ledger, last.number + 1, receipt, error))
        return false;
    ledger->reached.number = last.number;
    ledger->reached.sum = last.sum;
    ledger_owe_witness(ledger, false);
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
        done = ledger_catch_up(ledger, INT64_MAX, receipt, &failure);
    if (done) {
        /* A page may have been found written that had seemed to fail. */
        if (ledger->recorded < ledger->serial)
            ledger_owe_witness(ledger, false);
        return true;
    }
    /* Rows that seem to be missing may only have been pruned, which a whole reading shows. */
    if (failure->code == ERROR_DAMAGED) {
        ledger->reached = before;
        return ledger_load(ledger, receipt, error);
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
        !ledger_open_book(ledger, error))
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
        ledger_notice(ledger,
                      "damaged ledger: %s; writing a new one from memory, with nothing lost",
                      failure->message);
        ledger->spoiled = true;
    }
    if ((ledger->spoiled && !begin_new_book(ledger, error)) ||
        !write_backlog(ledger, summary, ledger->reached.number, receipt, error))
        return false;
    ledger->spoiled = false;
    return true;
}

static bool write_alone(Ledger *ledger, GBytes *summary, Receipt *receipt, GError **error)
{
    if (ledger->needs_summary)
        return !summary || restore(ledger, summary, receipt, error);
    if (ledger->backlog->len == 0)
        return true;
    if (!ledger->book->is_open(ledger->book))
        return error_set(error, ERROR_SYSTEM, "%s has been removed", ledger->book->name);
    return write_backlog(ledger, summary, ledger->reached.number, receipt, error);
}

/* A failure leaves the book behind, which stops nothing so long as the witness says so. */
static void exchange_alone(Ledger *ledger, GBytes *summary, Receipt *receipt, GError **setback)
{
    if (ledger->backlog->len > BACKLOG_MAX)
        g_array_remove_range(ledger->backlog, 0, BACKLOG_MAX / 2);
    if (write_alone(ledger, summary, receipt, setback))
        return;
    ledger->book->close(ledger->book);
    ledger->spoiled = ledger->spoiled || (*setback)->code == ERROR_DAMAGED;
    ledger->needs_summary = true;
    ledger_owe_witness(ledger, true);
}

static void note_trouble(Ledger *ledger, const GError *trouble, bool blocked)
{
    if (trouble && (!ledger->trouble || blocked != ledger->blocked))
        ledger_notice(ledger, "cannot use the ledger: %s; %s", trouble->message,
                      blocked
                          ? "sending nothing until it can be used"
                          : "running from memory, and assuming the worst if weir stops meanwhile");
    /* Between attempts to restore the book, the last failure stands. */
    if (!trouble && ledger->needs_summary && !ledger->blocked)
        return;
    if (!trouble && ledger->trouble)
        ledger_notice(ledger, "the ledger is in use again");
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
        ledger_load(ledger, receipt, &blocker);
    else if (ledger->book->shared)
        exchange_shared(ledger, batch->summary, receipt, &blocker);
    else
        exchange_alone(ledger, batch->summary, receipt, &setback);
    if (!blocker && attest(ledger, &blocker) && !receipt->whole)
        ledger->recorded = ledger->serial;

    /* A newer format at start is for the caller to report. */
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
