/* The reading of a ledger, and the judging of what is read. */
#include "store/ledger_private.h"

#include <zlib.h>

/* An instance that has missed more pages than NEWS_MAX finds a gap, and reads the summary instead.
 */
enum { NEWS_MAX = 8192, JOURNAL_STRIDE = 512 };

void ledger_notice(const Ledger *ledger, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ledger->setup.notice(text);
}

/* Takes in the secret, and a summary's number, so that those are checked too. */
uint32_t ledger_checksum(const Ledger *ledger, GBytes *body, int64_t number)
{
    int64_t stored = GINT64_TO_LE(number);
    uLong sum = crc32(0, ledger->setup.secret, DIGEST_SECRET_SIZE);

    sum = crc32(sum, (const Bytef *)&stored, sizeof stored);
    return (uint32_t)crc32_z(sum, g_bytes_get_data(body, NULL), g_bytes_get_size(body));
}

static bool page_is_sound(const Ledger *ledger, const Row *row)
{
    return row->sum == ledger_checksum(ledger, row->body, 0);
}

static Digest identity(const Ledger *ledger)
{
    return digest_of(NULL, ledger->setup.secret, DIGEST_SECRET_SIZE);
}

bool ledger_open_book(Ledger *ledger, GError **error)
{
    ledger->book->close(ledger->book);
    return ledger->book->open(ledger->book, ledger->setup.secret, error);
}

/* Fails with ERROR_DAMAGED unless the book has the page that was testified to, or has pruned it. */
bool ledger_check_against(Ledger *ledger, const Testimony *testimony, GError **error)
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
bool ledger_catch_up(Ledger *ledger, int64_t before, Receipt *receipt, GError **error)
{
    g_autoptr(GArray) rows = rows_new();
    int64_t limit = receipt->whole ? INT64_MAX : NEWS_MAX;
    bool sound = true;

    if (!ledger->book->read(ledger->book, ledger->reached.number, before, limit, rows, error))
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

    ledger->reached =
        (Testimony){.instance = ledger->setup.instance, .shared = ledger->book->shared};
    if (!ledger_open_book(ledger, error) ||
        !ledger->book->read_summary(ledger->book, &summary, error))
        return false;

    bool sound =
        !summary.body || summary.sum == ledger_checksum(ledger, summary.body, summary.number);
    if (summary.body && sound) {
        receipt->summary = g_bytes_ref(summary.body);
        ledger->reached.number = summary.number;
    }
    if (!ledger_catch_up(ledger, INT64_MAX, receipt, error))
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
    if (testimony->shared && !ledger->book->shared)
        return error_set(error, ERROR_DAMAGED, "%s lacks what was sent while `database` was set",
                         name);
    if (testimony->ahead)
        return error_set(error, ERROR_DAMAGED, "%s could not be written before weir last stopped",
                         name);
    return ledger_check_against(ledger, testimony, error);
}

void ledger_owe_witness(Ledger *ledger, bool ahead)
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
        ledger_owe_witness(ledger, true);
    }
    ledger_notice(
        ledger,
        "damaged ledger: %s; %sassuming that every gate had a request in flight and every "
        "quota is spent, until the limits run out or `weir release`",
        damage->message, shared || ledger->setup.read_only ? "" : "setting it aside and ");
}

/* The witness is of the folder's own ledger, and stays so until that is in the shared one. */
static bool read_predecessor(Ledger *ledger, Testimony *testimony, Receipt *receipt, GError **error)
{
    Ledger *predecessor = ledger->setup.predecessor;

    *testimony = (Testimony){0};
    receipt->inherited = g_new(Receipt, 1);
    predecessor->loaded = false;

    bool read = ledger_exchange(predecessor, &(Batch){0}, receipt->inherited, error);
    predecessor->book->close(predecessor->book);
    return read;
}

/* Reads the whole ledger. What this process has seen of it is a better witness than the file. */
bool ledger_load(Ledger *ledger, Receipt *receipt, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Testimony seen = ledger->reached, testimony = ledger->loaded ? seen : (Testimony){0};
    WitnessState state = WITNESS_SOUND;

    if (!ledger->loaded && !witness_read(ledger->setup.witness, &state, &testimony, error))
        return false;
    if (ledger->setup.predecessor && state == WITNESS_SOUND && !testimony.shared &&
        !read_predecessor(ledger, &testimony, receipt, error))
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
    else if (!ledger->needs_summary && !receipt->inherited)
        ledger_owe_witness(ledger, false);
    return true;
}

bool ledger_read_journal(Ledger *ledger, Journal *journal, GError **error)
{
    g_autoptr(GArray) rows = rows_new();
    int64_t before = INT64_MAX;

    if (!ledger_open_book(ledger, error))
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
