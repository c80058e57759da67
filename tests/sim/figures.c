/*
 * What the gates and the ledger cost, measured through the keeper with no network.
 *
 *     figures FOLDER            with ledgers in new subfolders of it
 *     figures FOLDER DATABASE   with instances that share that empty PostgreSQL database
 */
#include "../unit/config/configs.h"
#include "policy/gate/gates.h"
#include "proxy/keeper.h"
#include "store/ledger.h"
#include "sys/clock.h"

#include <stdio.h>
#include <time.h>

enum { GATES = 1000, MILLION = 1000000, QUEUED = 10000, ROUNDS = 9, DECISIONS = 200000 };

static const char *folder;
static Request *requests[GATES];

static char *new_state(void)
{
    char *state = g_mkdtemp(g_build_filename(folder, "state-XXXXXX", NULL));

    g_assert_nonnull(state);
    return state;
}

static double microseconds_since(MonoTime start)
{
    return (double)mono_since(clock_mono(), start).us;
}

/* Costs are in CPU time, which other processes do not add to. */
static double cpu_microseconds(void)
{
    return (double)clock() * 1e6 / CLOCKS_PER_SEC;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, compare_doubles);
    return values[ROUNDS / 2];
}

static void print_notice(const char *text)
{
    g_printerr("%s\n", text);
}

/* A million syncs would take an hour, so the filling writes many rows to a transaction. */
static struct {
    Book book;
    Witness witness;
    GArray *rows;
    bool last;
} filling;

static bool append_lazily(Book *book, Row *rows, guint count, const Row *summary, GError **error)
{
    for (guint i = 0; i < count; i++)
        g_bytes_ref(rows[i].body);
    g_array_append_vals(filling.rows, rows, count);
    if (!summary && !filling.last)
        return true;

    bool written =
        filling.book.append(book, (Row *)filling.rows->data, filling.rows->len, summary, error);

    g_array_set_size(filling.rows, 0);
    return written;
}

static bool save_lazily(Witness *witness, const uint8_t bytes[WITNESS_SIZE], GError **error)
{
    return !filling.last || filling.witness.save(witness, bytes, error);
}

static Ledger *open_for_filling(const char *state)
{
    g_autofree char *path = g_build_filename(state, "ledger.witness", NULL);
    LedgerSetup setup = {book_new_sqlite(state, false), witness_new_file(path),
                         .notice = print_notice};

    filling.book = *setup.book;
    filling.witness = *setup.witness;
    filling.last = false;
    setup.book->append = append_lazily;
    setup.witness->save = save_lazily;
    return ledger_new(&setup);
}

static void commit(Gates *gates, Ledger *ledger)
{
    g_auto(Batch) batch = {0};
    g_auto(Receipt) receipt;

    gates_take_batch(gates, &batch);
    g_assert_true(ledger_exchange(ledger, &batch, &receipt, NULL));
    gates_settle(gates, &receipt);
}

/* A row for each send, one send every two seconds until now, and then a crash. */
static void fill(const char *state, Rulebook *rulebook, int sends, int hosts)
{
    g_autoptr(Ledger) ledger = open_for_filling(state);
    Reading now = clock_reading();
    Span step = span_seconds(2);

    now.mono.us -= (sends + 1) * step.us;
    now.wall.us -= (sends + 1) * step.us;

    Gates *gates = gates_new(&(GatesSetup){1, .notice = print_notice}, rulebook, false, &now);
    commit(gates, ledger);
    for (int i = 0; i < sends; i++) {
        Pass pass;

        now.mono = mono_add(now.mono, step);
        now.wall = wall_add(now.wall, step);
        gates_set_time(gates, &now);
        gates_enqueue(gates, &pass, requests[i % hosts], false);
        g_assert_null(gates_next_event(gates).pass);
        commit(gates, ledger);
        g_assert_true(gates_next_event(gates).go);
        gates_end(gates, &pass, ENDING_ANSWERED);
    }
    filling.last = true;
    commit(gates, ledger);
    gates_free(gates);
}

static void measure_ledger(const char *name, int sends, int hosts)
{
    g_autoptr(Config) config = config_from("interval = 1s\nquota = 2000000 per 30d");
    g_autoptr(Loop) loop = loop_new(NULL);
    g_autofree char *state = new_state();
    double starts[ROUNDS], decisions[ROUNDS];

    fill(state, config->rulebook, sends, hosts);
    for (int round = 0; round < ROUNDS; round++) {
        MonoTime start = clock_mono();
        g_autoptr(Keeper) keeper = keeper_open(loop, state, NULL, config->rulebook, false, NULL);

        g_assert_cmpint(keeper_forecast(keeper, requests[0]).kind, ==, TURN_NOW);
        starts[round] = microseconds_since(start) / 1000;

        g_autoptr(GPtrArray) reports = keeper_report(keeper);
        const GArray *quotas = ((GateReport *)reports->pdata[0])->quotas;
        g_assert_cmpint(g_array_index(quotas, QuotaReport, 0).used, ==, sends / hosts);

        double cpu = cpu_microseconds();
        for (int i = 0; i < DECISIONS; i++)
            keeper_forecast(keeper, requests[0]);
        decisions[round] = (cpu_microseconds() - cpu) / DECISIONS;
    }
    printf("| Start-up, %s | %.1f ms |\n", name, median(starts));
    printf("| Decision, %s | %.2f µs |\n", name, median(decisions));
}

/* Clients that are answered at once, and ask again. */
typedef struct {
    Keeper *keeper;
    const Request *request;
    Ticket *ticket;
    int64_t *sends;
    bool endless; /* else it stops after DECISIONS sends */
} Asker;

static void on_delayed(void *data G_GNUC_UNUSED)
{
}

static void ask(Asker *asker);

static void on_go(void *data, MonoTime deadline G_GNUC_UNUSED)
{
    Asker *asker = data;

    ticket_observe(asker->ticket, 200, &(Fields){0}, REBUKE_NONE);
    ticket_end(g_steal_pointer(&asker->ticket), ENDING_ANSWERED);
    if (++*asker->sends != DECISIONS || asker->endless)
        ask(asker);
}

static void ask(Asker *asker)
{
    static const TicketEvents events = {on_go, on_delayed};

    keeper_forecast(asker->keeper, asker->request);
    asker->ticket = keeper_enqueue(asker->keeper, asker->request, false, &events, asker);
}

static void stop_loop(void *loop)
{
    loop_stop(loop);
}

static void run_for(Loop *loop, Span span)
{
    Timer end = timer_new(loop, stop_loop, loop);

    timer_after(&end, span);
    loop_run(loop);
}

static void measure_unmetered(void)
{
    g_autoptr(Config) config = config_from("interval = 0");
    g_autoptr(Loop) loop = loop_new(NULL);
    g_autofree char *state = new_state();
    g_autoptr(Keeper) keeper = keeper_open(loop, state, NULL, config->rulebook, false, NULL);
    double passes[ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        int64_t sends = 0;
        Asker asker = {keeper, requests[0], .sends = &sends};
        double cpu = cpu_microseconds();

        ask(&asker);
        while (asker.ticket)
            run_for(loop, SPAN_ZERO);
        passes[round] = (cpu_microseconds() - cpu) / (double)sends;
    }
    printf("| A request's whole passage through a gate with no limits | %.2f µs |\n",
           median(passes));
}

static void measure_queue(void)
{
    g_autoptr(Config) config = config_from("");
    g_autoptr(Loop) loop = loop_new(NULL);
    g_autofree char *state = new_state();
    g_autoptr(Keeper) keeper = keeper_open(loop, state, NULL, config->rulebook, false, NULL);
    g_autofree Asker *askers = g_new(Asker, QUEUED);
    double joins[ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        double cpu = cpu_microseconds();

        for (int i = 0; i < QUEUED; i++) {
            askers[i] = (Asker){keeper, .request = requests[0]};
            ask(&askers[i]);
        }
        for (int i = 0; i < QUEUED; i++)
            ticket_cancel(askers[i].ticket);
        joins[round] = (cpu_microseconds() - cpu) / QUEUED;
    }
    printf("| Joining and leaving a queue of up to 10,000 | %.2f µs |\n", median(joins));
}

/* Every instance wants every gate, if `contend`; else each has its share of them. */
static void measure_sends(const char *database, int instances, bool contend)
{
    enum { INSTANCES_MOST = 3, SECONDS = 3 };
    g_autoptr(Config) config = config_from("interval = 1ms");
    g_autoptr(Loop) loop = loop_new(NULL);
    int count = contend ? instances * GATES : GATES;
    g_autofree Asker *askers = g_new(Asker, count);
    Keeper *keepers[INSTANCES_MOST];
    int64_t sends = 0;

    for (int i = 0; i < instances; i++) {
        g_autofree char *state = new_state();

        keepers[i] = keeper_open(loop, state, database, config->rulebook, false, NULL);
        g_assert_null(keeper_trouble(keepers[i]));
    }
    for (int i = 0; i < count; i++) {
        askers[i] = (Asker){keepers[i % instances], requests[i % GATES], .sends = &sends, true};
        ask(&askers[i]);
    }

    MonoTime start = clock_mono();
    run_for(loop, span_seconds(SECONDS));
    printf("| Sends over 1,000 gates, %s, %d instance%s%s | %.0f a second |\n",
           database ? "PostgreSQL" : "SQLite", instances, instances > 1 ? "s" : "",
           contend ? " that all want every gate" : "",
           (double)sends * 1e6 / microseconds_since(start));
    for (int i = 0; i < count; i++)
        ticket_cancel(askers[i].ticket);
    for (int i = 0; i < instances; i++)
        keeper_free(keepers[i]);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        g_printerr("usage: figures FOLDER [DATABASE]\n");
        return 2;
    }
    folder = argv[1];
    filling.rows = rows_new();
    for (int i = 0; i < GATES; i++) {
        g_autofree char *url = g_strdup_printf("https://host%d.test/v1/quote?symbol=ABC", i);

        requests[i] = request_new("GET", url, &(Fields){0}, NULL);
    }
    printf("| Measure | Figure |\n|---|--:|\n");
    if (argc == 3) {
        measure_sends(argv[2], 1, false);
        measure_sends(argv[2], 3, false);
        measure_sends(argv[2], 3, true);
        return 0;
    }
    measure_ledger("10 rows", 10, 1);
    measure_ledger("1,000,000 rows on one gate", MILLION, 1);
    measure_ledger("1,000,000 rows on 1,000 gates", MILLION, GATES);
    measure_unmetered();
    measure_queue();
    measure_sends(NULL, 1, false);
    return 0;
}
