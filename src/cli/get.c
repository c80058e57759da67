/* weir get: one fetch through the gate, with a live line on a terminal while it waits. */
#include "base/error.h"
#include "base/json.h"
#include "base/units.h"
#include "cli/asking.h"
#include "cli/caller.h"
#include "cli/commands.h"
#include "policy/poll.h"
#include "sys/clock.h"
#include "sys/terminal.h"

#include <stdio.h>

enum {
    EXIT_UNWANTED = 1,  /* the origin answered, but not with success */
    EXIT_NO_ANSWER = 3, /* it did not, or the answer could not be delivered */
    EXIT_NOT_YET = 4,   /* the gate is shut, or the poll goes on, for longer than --wait */
};

/* A shorter wait gets no line, which would only flicker. */
#define UNNOTICED span_millis(300)

/* How soon a poll is looked at again. It grows, so that a quick one is seen to be quick. */
#define LOOK_FIRST span_millis(5)
#define LOOK_LONGEST span_millis(200)

typedef struct {
    Caller *caller;
    Call call;
    MonoTime began, deadline;
    MonoTime turn; /* when the gate is expected to open */
    LiveLine line;
    bool poll_failed;
} Getting;

static UnitsText whole_seconds(Span span)
{
    return units_format_span(span_seconds(span_ceil_seconds(span)));
}

static Span time_left(const Getting *getting)
{
    return span_max(mono_since(getting->deadline, clock_mono()), SPAN_ZERO);
}

static void show_countdown(void *data)
{
    Getting *getting = data;
    Span left = mono_since(getting->turn, clock_mono());

    if (left.us > 0)
        live_line_show(&getting->line, "waiting for the gate: %s", whole_seconds(left).text);
    else if (mono_since(clock_mono(), getting->began).us > UNNOTICED.us)
        live_line_show(&getting->line, "waiting for the answer");
}

static void show_poll(Getting *getting, const json_t *page)
{
    json_int_t tries = json_integer_value(json_object_get(page, "tries"));
    json_int_t limit = json_integer_value(json_object_get(page, "limit"));
    Span next = {(int64_t)(json_number_value(json_object_get(page, "next")) * 1e6)};

    if (next.us > 0)
        live_line_show(&getting->line, "try %lld of %lld in %s", tries + 1, limit,
                       whole_seconds(next).text);
    else
        live_line_show(&getting->line, "try %lld of %lld: waiting for the answer", MAX(tries, 1),
                       limit);
}

static bool write_out(Text piece, void *data)
{
    Getting *getting = data;

    live_line_clear(&getting->line);
    return fwrite(piece.data, 1, piece.size, stdout) == piece.size && fflush(stdout) == 0;
}

/* A poll outlives a restart of the proxy, and so does our interest in it. */
static json_t *look_at_poll(Getting *getting, const char *path, Response *response, GError **error)
{
    const Call call = {.method = "GET", .path = path};

    if (!caller_call(getting->caller, &call, response, NULL) &&
        !(caller_reopen(getting->caller, error) &&
          caller_call(getting->caller, &call, response, error)))
        return NULL;
    return json_loadb(response->body->str, response->body->len, 0, NULL);
}

static bool is_in_state(const json_t *page, PollState state)
{
    return g_strcmp0(json_string_value(json_object_get(page, "state")), poll_state_name(state)) ==
           0;
}

/* Cancels the poll; or, if it has ended, lets the next `weir get` start another. */
static void dismiss_poll(Getting *getting, const char *path)
{
    const Call call = {.method = "DELETE", .path = path, .outlasts_signals = true};
    g_auto(Response) response = {0};

    caller_call(getting->caller, &call, &response, NULL);
}

/* Returns when the poll has ended, the time is up, or a signal has come. */
static bool await_poll(Getting *getting, const char *path, Response *response, GError **error)
{
    for (Span pause = LOOK_FIRST; !caller_is_interrupted();
         pause = span_min(span_add(pause, pause), LOOK_LONGEST)) {
        g_autoptr(json_t) page = look_at_poll(getting, path, response, error);

        if (*error != NULL)
            return false;
        getting->poll_failed = is_in_state(page, POLL_FAILED);
        if (!(is_in_state(page, POLL_LOADING) || is_in_state(page, POLL_RETRYING)) ||
            time_left(getting).us == 0)
            break;
        show_poll(getting, page);
        caller_pause(span_min(pause, time_left(getting)));
    }
    return true;
}

static bool follow_poll(Getting *getting, Response *response, GError **error)
{
    g_autofree char *path = g_strdup(response_poll(response));
    g_autofree char *result = g_strconcat(path, "/result", NULL);
    const Call call = {.method = "GET", .path = result, .write = write_out, .data = getting};
    bool answered = await_poll(getting, path, response, error) &&
                    caller_call(getting->caller, &call, response, error);

    if (caller_is_interrupted() || (answered && !response_poll(response)))
        dismiss_poll(getting, path);
    return answered;
}

static bool is_gate_shut(const Response *response)
{
    return response->head.status == 429 && response_is_problem(response);
}

/*
 * Asking first with no patience brings the time to count down, or the poll to follow and to cancel.
 * weir's own 429 means that nothing was sent, so even a POST may then be asked again.
 */
static bool fetch(Getting *getting, bool polls, Response *response, GError **error)
{
    Call call = getting->call;

    if (polls || getting->line.is_shown) {
        call.outlasts_signals = polls;
        if (!caller_call(getting->caller, &call, response, error))
            return false;
        if (response_poll(response))
            return follow_poll(getting, response, error);
        if (!is_gate_shut(response))
            return true;

        const char *seconds = fields_get(&response->head.fields, FIELD_RETRY_AFTER);
        getting->turn = mono_add(clock_mono(), span_seconds(g_ascii_strtoll(seconds, NULL, 10)));
    }
    call.outlasts_signals = false;
    call.wait = time_left(getting);
    return caller_call(getting->caller, &call, response, error);
}

static int conclude(const Getting *getting, const Response *response)
{
    int status = response->head.status;

    if (response_poll(response)) {
        fprintf(stderr, "weir: the job is not finished; repeat the command to go on waiting\n");
        return EXIT_NOT_YET;
    }
    if (response_is_problem(response)) {
        g_autofree char *detail = response_detail(response);

        fprintf(stderr, "weir: %s\n", detail);
        return is_gate_shut(response) ? EXIT_NOT_YET : EXIT_NO_ANSWER;
    }
    if (!getting->poll_failed && (status / 100 == 2 || status == 304))
        return 0;
    fprintf(stderr, "weir: %sthe origin answered with status %d%s\n",
            getting->poll_failed ? "the poll failed: " : "", status,
            status / 100 == 3 ? ", and weir follows no redirect" : "");
    return EXIT_UNWANTED;
}

static int get(const Options *options, Config *config, const Call *call, Span wait)
{
    g_autoptr(GError) error = NULL;
    g_auto(Response) response = {0};
    Getting getting = {.caller = caller_open(options, config, &error),
                       .call = *call,
                       .began = clock_mono(),
                       .deadline = mono_add(clock_mono(), wait),
                       .line = live_line_new()};

    if (getting.caller == NULL)
        return command_fail(EXIT_NO_ANSWER, error);
    getting.call.waiting = show_countdown;
    getting.call.write = write_out;
    getting.call.data = &getting;

    bool polls = poll_is_wanted(&rulebook_route(config->rulebook, &call->request->url)->settings);
    bool answered = fetch(&getting, polls, &response, &error);
    int status = EXIT_NO_ANSWER;

    live_line_clear(&getting.line);
    if (!caller_is_interrupted())
        status = answered ? conclude(&getting, &response) : command_fail(EXIT_NO_ANSWER, error);
    return caller_close(getting.caller, status);
}

int command_get(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_auto(Asking) asking = {0};
    g_autofree char *patience = NULL;
    const GOptionEntry own[] = {
        {"header", 'H', 0, G_OPTION_ARG_FILENAME_ARRAY, &asking.headers, "Send this header",
         "'NAME: VALUE'"},
        {"request", 'X', 0, G_OPTION_ARG_FILENAME, &asking.method, "Use this method", "METHOD"},
        {"data", 'd', 0, G_OPTION_ARG_FILENAME_ARRAY, &asking.data,
         "POST this text, or @FILE, or @- for standard input", "DATA"},
        {"wait", 0, 0, G_OPTION_ARG_FILENAME, &patience,
         "Give up if the gate or the poll takes longer", "DURATION"},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GError) error = NULL;
    Span wait = SPAN_FOREVER;

    if (!options_parse(&options, own, &argc, &argv))
        return EXIT_USAGE;
    if (argc != 2)
        return command_misused("name one URL, as in `weir get https://example.com/`");
    if (patience && strcmp(patience, "forever") != 0 && !units_parse_span(patience, &wait, &error))
        return command_misused("--wait: %s", error->message);

    g_autoptr(Config) config = options_load_config(&options, &error);
    g_autoptr(Request) request = config ? asking_request(&asking, argv[1], config, &error) : NULL;
    g_autoptr(GBytes) body = request && asking.data ? asking_body(&asking, &error) : NULL;
    if (error != NULL)
        return command_fail(EXIT_USAGE, error);
    return get(&options, config, &(Call){.request = request, .body = body}, wait);
}
