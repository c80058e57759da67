/* weir watch: prints each new answer, as soon as the gate lets it be fetched. */
#include "policy/watch.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/asking.h"
#include "cli/caller.h"
#include "cli/commands.h"
#include "cli/printer.h"
#include "http/directives.h"
#include "sys/clock.h"

/* After an error of weir's own, which the gate does not pace. */
#define PROBLEM_PAUSE span_millis(500)

/* A copy's ttl comes in whole seconds, so its last second is spent looking. Hits are free. */
#define LOOK_SOON span_millis(50)
#define LOOK_LONGEST span_minutes(1)

typedef struct {
    const Settings *settings;
    Span period, every; /* by the limits, and by --every */
    unsigned failures;  /* answers in a row that left no fresh copy */
} Pace;

typedef struct {
    Span pause;
    const char *cache_control;
} NextAsk;

/*
 * Without a pattern, ask for a newer answer than the copy. If only the interval stands in the way,
 * ask at once: a request that is held at the gate leaves at the first safe moment.
 */
static NextAsk next_at_steady_pace(const Pace *pace, const Response *response)
{
    Copy copy = {
        .status = response->head.status, .fields = response->head.fields, .sent = clock_moment()};
    Freshness freshness = freshness_of(&copy, pace->settings);
    Span period = span_max(pace->period, pace->every), ttl;
    WatchFacts facts = {SPAN_ZERO, &freshness, 0};

    if (response_is_hit(response, &ttl))
        facts.age = directives_age(&copy.fields);
    freshness.lifetime = span_add(freshness.lifetime, facts.age);
    if (period.us > 0 && period.us <= pace->settings->interval.us)
        period.us = 1;
    return (NextAsk){watch_delay(pace->settings, period, &facts, copy.sent.wall, 0), "no-cache"};
}

static Span pause_for_copy(const Pace *pace, Span ttl)
{
    Freshness freshness = {.lifetime = span_add(ttl, span_millis(500))};
    WatchFacts facts = {SPAN_ZERO, &freshness, 0};
    Span delay = watch_delay(pace->settings, pace->period, &facts, clock_wall(), g_random_double());

    /* Any more than the lifetime is the jitter after a moment of the pattern. */
    return span_min(delay.us > freshness.lifetime.us ? delay : span_max(ttl, LOOK_SOON),
                    LOOK_LONGEST);
}

/* With a pattern only the proxy knows how long its copy is fresh, so a look follows each fetch. */
static NextAsk next_by_pattern(Pace *pace, const Response *response, bool was_look)
{
    Span ttl;
    bool is_hit = response_is_hit(response, &ttl);

    if (is_hit && ttl.us >= 0) {
        pace->failures = 0;
        return (NextAsk){span_max(pause_for_copy(pace, ttl), pace->every), NULL};
    }
    if (!is_hit && !was_look)
        return (NextAsk){SPAN_ZERO, "only-if-cached"};

    WatchFacts facts = {SPAN_ZERO, NULL, ++pace->failures};
    Span pause = watch_delay(pace->settings, pace->period, &facts, clock_wall(), 0);

    /* A stale copy stood in, and its refresh is queued. */
    if (is_hit)
        pause = span_min(pause, (Span){LOOK_SOON.us << MIN(pace->failures, 20)});
    return (NextAsk){span_max(pause, pace->every), NULL};
}

static bool is_look(const Call *call)
{
    return g_strcmp0(call->cache_control, "only-if-cached") == 0;
}

static NextAsk next_ask(Pace *pace, const Call *call, const Response *response)
{
    Span ttl;

    if (pace->settings->fresh == FRESH_SCHEDULED)
        return next_by_pattern(pace, response, is_look(call));

    NextAsk next = next_at_steady_pace(pace, response);
    /* A copy despite no-cache: the proxy has since been given a pattern. */
    if (call->cache_control != NULL && response_is_hit(response, &ttl))
        next.pause = span_max(next.pause, span_min(span_max(ttl, PROBLEM_PAUSE), LOOK_LONGEST));
    if (response_is_problem(response))
        next.pause = span_max(next.pause, PROBLEM_PAUSE);
    return next;
}

/* A call that failed says nothing of the copy, so the same is asked again. */
static bool recover(Caller *caller, const Pace *pace, const GError *failure, GError **error)
{
    if (caller_is_interrupted())
        return true;
    log_line("%s; trying again", failure->message);
    if (g_error_matches(failure, WEIR_ERROR, ERROR_UNREACHABLE))
        return caller_reopen(caller, error) || caller_is_interrupted();
    caller_pause(span_max(PROBLEM_PAUSE, span_max(pace->period, pace->every)));
    return true;
}

static bool watch(Caller *caller, const Request *request, Pace *pace, Printer *printer,
                  GError **error)
{
    Call call = {.request = request, .wait = SPAN_FOREVER};

    while (!caller_is_interrupted() && !printer_is_done(printer)) {
        g_auto(Response) response = {0};
        g_autoptr(GError) failure = NULL;
        const Route *route = rulebook_route(caller_config(caller)->rulebook, &request->url);

        pace->settings = printer->settings = &route->settings;
        pace->period = watch_period(route, (Crowd){1, 1});
        if (!caller_call(caller, &call, &response, &failure)) {
            if (!recover(caller, pace, failure, error))
                return false;
            continue;
        }

        MonoTime answered = clock_mono();
        NextAsk next = next_ask(pace, &call, &response);
        if (!(is_look(&call) && response_is_problem(&response)) &&
            !printer_take(printer, &response, error))
            return false;
        call.cache_control = next.cache_control;
        if (!printer_is_done(printer))
            caller_pause(span_subtract(next.pause, mono_since(clock_mono(), answered)));
    }
    return true;
}

static int run(const Options *options, Config *config, const Request *request, Span every,
               Printer *printer)
{
    Pace pace = {.every = every};
    g_autoptr(GError) error = NULL;
    Caller *caller = caller_open(options, config, &error);

    if (caller == NULL)
        return command_fail(EXIT_FAILED, error);

    bool ended_well = watch(caller, request, &pace, printer, &error);
    return caller_close(caller, ended_well ? 0 : command_fail(EXIT_FAILED, error));
}

int command_watch(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_auto(Asking) asking = {0};
    g_auto(Printer) printer = {.count = G_MAXINT64};
    g_autofree char *spacing = NULL;
    const GOptionEntry own[] = {
        {"header", 'H', 0, G_OPTION_ARG_FILENAME_ARRAY, &asking.headers, "Send this header",
         "'NAME: VALUE'"},
        {"changes", 0, 0, G_OPTION_ARG_NONE, &printer.changes,
         "Skip an answer that is the same as the last", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &printer.json,
         "Print a line of JSON with the time, status and body", NULL},
        {"exec", 0, 0, G_OPTION_ARG_FILENAME, &printer.command,
         "Run this shell command with each body on its standard input", "COMMAND"},
        {"every", 0, 0, G_OPTION_ARG_FILENAME, &spacing, "Ask no more often than this", "DURATION"},
        {"count", 0, 0, G_OPTION_ARG_INT64, &printer.count, "Stop after this many answers", "N"},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GError) error = NULL;
    Span every = SPAN_ZERO;

    if (!options_parse(&options, own, &argc, &argv))
        return EXIT_USAGE;
    if (argc != 2)
        return command_misused("name one URL, as in `weir watch https://example.com/`");
    if (spacing != NULL && !units_parse_span(spacing, &every, &error))
        return command_misused("--every: %s", error->message);
    if (printer.count < 1)
        return command_misused("--count must be 1 or more");

    g_autoptr(Config) config = options_load_config(&options, &error);
    g_autoptr(Request) request = config ? asking_request(&asking, argv[1], config, &error) : NULL;
    if (request == NULL)
        return command_fail(EXIT_USAGE, error);
    return run(&options, config, request, every, &printer);
}
