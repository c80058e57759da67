/* Gives the gates their clock, their timer and their ledger. */
#include "proxy/keeper.h"

#include "base/error.h"
#include "base/log.h"
#include "policy/gate/gates.h"
#include "store/scribe.h"
#include "sys/clock.h"

/* A line takes a page or two, and some pages have none. */
enum { RECENT_LINES = 100, RECENT_PAGES = 256, CLOSING_BATCHES = 3 };

typedef struct {
    uint64_t page;
    LoopCall done;
    void *data;
} Promise;

struct Keeper {
    Rulebook *rulebook;
    Gates *gates;
    Ledger *ledger;
    Scribe *scribe; /* NULL if it only peeks */
    Timer timer;
    GQueue promises; /* Promise, by page */
    GQueue recent;   /* GBytes: our last pages, newest first */
};

struct Ticket {
    Pass pass;
    Keeper *keeper;
    const TicketEvents *events;
    void *data;
};

static void log_notice(const char *text)
{
    log_line("%s", text);
}

static void drop_notice(const char *text G_GNUC_UNUSED)
{
}

/* The gates, told the time. */
static Gates *gates_now(Keeper *keeper)
{
    Reading now = clock_reading();

    gates_set_time(keeper->gates, &now);
    return keeper->gates;
}

static bool promise_is_due(const Keeper *keeper)
{
    const GList *first = keeper->promises.head;

    return first && gates_page_recorded(keeper->gates, ((const Promise *)first->data)->page);
}

/* Follows everything that may have given the gates something to do. */
static void set_timer(Keeper *keeper)
{
    MonoTime due = promise_is_due(keeper) ? clock_mono() : gates_next_due(keeper->gates);

    if (!keeper->scribe)
        return;
    if (mono_is_never(due))
        timer_stop(&keeper->timer);
    else if (!keeper->timer.place || mono_before(due, keeper->timer.due))
        timer_at(&keeper->timer, due);
}

static void submit_batch(Keeper *keeper)
{
    Batch batch;

    if (!gates_take_batch(keeper->gates, &batch))
        return;
    if (batch.page)
        g_queue_push_head(&keeper->recent, g_bytes_ref(batch.page));
    if (keeper->recent.length > RECENT_PAGES)
        g_bytes_unref(g_queue_pop_tail(&keeper->recent));
    scribe_submit(keeper->scribe, batch);
}

static void run(void *data)
{
    Keeper *keeper = data;

    for (GateEvent event; (event = gates_next_event(gates_now(keeper))).pass;) {
        Ticket *ticket = (Ticket *)event.pass;

        if (event.go)
            ticket->events->go(ticket->data, ticket->pass.deadline);
        else
            ticket->events->delayed(ticket->data);
    }
    submit_batch(keeper);
    while (promise_is_due(keeper)) {
        g_autofree Promise *promise = g_queue_pop_head(&keeper->promises);

        promise->done(promise->data);
    }
    timer_stop(&keeper->timer);
    set_timer(keeper);
}

static void on_settled(void *data, const Receipt *receipt)
{
    Keeper *keeper = data;

    gates_settle(gates_now(keeper), receipt);
    if (keeper->scribe)
        run(keeper);
}

static void on_news(void *data)
{
    gates_expect_news(((Keeper *)data)->gates);
    run(data);
}

static bool exchange_now(Keeper *keeper, const Batch *batch, GError **error)
{
    g_auto(Receipt) receipt;
    bool usable = ledger_exchange(keeper->ledger, batch, &receipt, error);

    gates_settle(gates_now(keeper), &receipt);
    return usable;
}

static Keeper *keeper_new(const char *state, const char *database, Rulebook *rulebook,
                          bool clock_trusted, bool read_only, GError **error)
{
    GatesSetup setup = {.run = (uint64_t)g_random_int() << 32 | g_random_int(),
                        .shared = database != NULL,
                        .notice = read_only ? drop_notice : log_notice};
    Ledger *ledger = ledger_new_stored(state, database, read_only, setup.notice, error);
    Reading now = clock_reading();

    if (!ledger)
        return NULL;

    Keeper *keeper = g_new0(Keeper, 1);
    setup.instance = ledger_instance(ledger);
    keeper->rulebook = rulebook_ref(rulebook);
    keeper->ledger = ledger;
    keeper->gates = gates_new(&setup, rulebook, clock_trusted, &now);
    return keeper;
}

Keeper *keeper_open(Loop *loop, const char *state, const char *database, Rulebook *rulebook,
                    bool clock_trusted, GError **error)
{
    static const ScribeEvents events = {on_settled, on_news};
    g_autoptr(Keeper) keeper = keeper_new(state, database, rulebook, clock_trusted, false, error);
    g_autoptr(GError) failure = NULL;

    if (!keeper)
        return NULL;
    if (!exchange_now(keeper, &(Batch){0}, &failure) && failure->code == ERROR_TOO_NEW) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    keeper->timer = timer_new(loop, run, keeper);
    keeper->scribe = scribe_start(loop, keeper->ledger, &events, keeper);
    submit_batch(keeper);
    set_timer(keeper);
    return g_steal_pointer(&keeper);
}

Keeper *keeper_peek(const char *state, const char *database, Rulebook *rulebook, bool clock_trusted,
                    GError **error)
{
    g_autoptr(Keeper) keeper = keeper_new(state, database, rulebook, clock_trusted, true, error);

    return keeper && exchange_now(keeper, &(Batch){0}, error) ? g_steal_pointer(&keeper) : NULL;
}

void keeper_reload(Keeper *keeper, Rulebook *rulebook, bool clock_trusted)
{
    g_autoptr(Rulebook) old = keeper->rulebook;

    keeper->rulebook = rulebook_ref(rulebook);
    gates_reload(gates_now(keeper), rulebook, clock_trusted);
    set_timer(keeper);
}

static void write_last_pages(Keeper *keeper)
{
    timer_stop(&keeper->timer);
    scribe_stop(g_steal_pointer(&keeper->scribe));
    /* A database that does not answer is not waited for again. */
    if (ledger_is_shared(keeper->ledger) && gates_trouble(keeper->gates))
        return;
    gates_leave(gates_now(keeper));
    for (int i = 0; i < CLOSING_BATCHES; i++) {
        g_auto(Batch) batch = {0};

        if (!gates_take_batch(keeper->gates, &batch) || !exchange_now(keeper, &batch, NULL))
            break;
    }
}

void keeper_free(Keeper *keeper)
{
    if (keeper->scribe)
        write_last_pages(keeper);
    g_queue_clear_full(&keeper->promises, g_free);
    g_queue_clear_full(&keeper->recent, (GDestroyNotify)g_bytes_unref);
    gates_free(keeper->gates);
    ledger_free(keeper->ledger);
    rulebook_unref(keeper->rulebook);
    g_free(keeper);
}

Turn keeper_forecast(Keeper *keeper, const Request *request)
{
    Turn turn = gates_forecast(gates_now(keeper), request);

    set_timer(keeper);
    return turn;
}

char *keeper_explain(Keeper *keeper, const Request *request)
{
    char *text = gates_explain(gates_now(keeper), request);

    set_timer(keeper);
    return text;
}

Ticket *keeper_enqueue(Keeper *keeper, const Request *request, bool background,
                       const TicketEvents *events, void *data)
{
    Ticket *ticket = g_new(Ticket, 1);

    *ticket = (Ticket){.keeper = keeper, .events = events, .data = data};
    gates_enqueue(gates_now(keeper), &ticket->pass, request, background);
    set_timer(keeper);
    return ticket;
}

void ticket_promote(Ticket *ticket)
{
    gates_promote(gates_now(ticket->keeper), &ticket->pass);
    set_timer(ticket->keeper);
}

Turn ticket_forecast(Ticket *ticket)
{
    Turn turn = gates_forecast_pass(gates_now(ticket->keeper), &ticket->pass);

    set_timer(ticket->keeper);
    return turn;
}

void ticket_cancel(Ticket *ticket)
{
    gates_cancel(gates_now(ticket->keeper), &ticket->pass);
    set_timer(ticket->keeper);
    g_free(ticket);
}

bool ticket_observe(Ticket *ticket, int status, const Fields *fields, Rebuke rebuke)
{
    bool refused = gates_observe(gates_now(ticket->keeper), &ticket->pass, status, fields, rebuke);

    set_timer(ticket->keeper);
    return refused;
}

void keeper_when_recorded(Keeper *keeper, bool holds_only, LoopCall done, void *data)
{
    Promise promise = {gates_last_page(keeper->gates, holds_only), done, data};
    GList *before = keeper->promises.tail;

    while (before && ((const Promise *)before->data)->page > promise.page)
        before = before->prev;
    g_queue_insert_after(&keeper->promises, before, g_memdup2(&promise, sizeof promise));
    set_timer(keeper);
}

void ticket_end(Ticket *ticket, Ending ending)
{
    gates_end(gates_now(ticket->keeper), &ticket->pass, ending);
    set_timer(ticket->keeper);
    g_free(ticket);
}

GPtrArray *keeper_report(Keeper *keeper)
{
    GPtrArray *reports = gates_report(gates_now(keeper));

    set_timer(keeper);
    return reports;
}

const char *keeper_trouble(const Keeper *keeper)
{
    return gates_trouble(keeper->gates);
}

GPtrArray *keeper_recent(Keeper *keeper)
{
    g_autoptr(Journal) journal = journal_new(RECENT_LINES, NULL);
    const GList *page = keeper->recent.head;

    while (page && journal_add_older(journal, page->data))
        page = page->next;
    return journal_take(journal);
}

char *keeper_hold(Keeper *keeper, const char *gate, Span span, GError **error)
{
    GateName name;

    if (!gate_name_parse(keeper->rulebook, gate, &name, error))
        return NULL;
    gates_hold(gates_now(keeper), &name.origin, span);
    set_timer(keeper);
    return g_strdup(gate_name_text(&name));
}

char *keeper_release(Keeper *keeper, const char *gate, GError **error)
{
    GateName name;

    if (gate && !gate_name_parse(keeper->rulebook, gate, &name, error))
        return NULL;
    gates_release(gates_now(keeper), gate ? &name.origin : NULL);
    set_timer(keeper);
    return g_strdup(gate ? gate_name_text(&name) : "every gate");
}

GPtrArray *keeper_read_journal(const char *state, const char *database, const Rulebook *rulebook,
                               const char *gate, unsigned limit, GError **error)
{
    GateName name;

    if (gate && !gate_name_parse(rulebook, gate, &name, error))
        return NULL;

    g_autoptr(Ledger) ledger = ledger_new_stored(state, database, true, drop_notice, error);
    g_autoptr(Journal) journal = journal_new(limit, gate ? &name : NULL);
    return ledger && ledger_read_journal(ledger, journal, error) ? journal_take(journal) : NULL;
}
