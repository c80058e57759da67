#include "cli/caller.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/json.h"
#include "base/units.h"
#include "http/syntax.h"
#include "proxy/poller.h"
#include "sys/child.h"
#include "sys/clock.h"

#include <curl/curl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

enum { TICK_MILLIS = 100 };

/* A service that is being restarted must find its state folder free. */
#define SUCCESSOR_PATIENCE span_seconds(10)
#define LOOK_AGAIN span_millis(50)

struct Caller {
    const Options *options;
    Config *config;
    Session *session;
    bool started_proxy;
};

typedef struct {
    const Call *call;
    Response *response;
    int64_t limit;
    GError *error;
} Receiver;

static volatile sig_atomic_t interruption;

static void on_signal(int number)
{
    if (number != SIGPIPE)
        interruption = number;
}

/* SIGPIPE is caught rather than ignored, so that the programs we run get it as usual. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;

        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
}

bool caller_is_interrupted(void)
{
    return interruption != 0;
}

/* In slices, since a signal may come just before the sleep does. */
void caller_pause(Span pause)
{
    Moment start = clock_moment();

    for (Span left = pause; left.us > 0 && !interruption;
         left = span_subtract(pause, span_subtract(clock_moment().uptime, start.uptime)))
        poll(NULL, 0, (int)MIN(left.us / 1000 + 1, 1000));
}

/* An edited config is the usual reason for a restart. It is adopted only if the proxy has it. */
static Session *join_successor(Caller *caller)
{
    g_autoptr(GError) error = NULL;
    Session *session = session_join(caller->config, &error);

    if (session != NULL || g_error_matches(error, WEIR_ERROR, ERROR_UNREACHABLE))
        return session;

    g_autoptr(Config) edited = options_load_config(caller->options, NULL);
    session = edited ? session_join(edited, NULL) : NULL;
    if (session != NULL) {
        config_unref(caller->config);
        caller->config = g_steal_pointer(&edited);
    }
    return session;
}

static bool join_or_start(Caller *caller, Span patience, GError **error)
{
    MonoTime deadline = mono_add(clock_mono(), patience);

    caller->session = session_join(caller->config, NULL);
    while (caller->session == NULL && clock_mono().us < deadline.us && !interruption) {
        caller_pause(LOOK_AGAIN);
        caller->session = join_successor(caller);
    }
    caller->started_proxy = caller->session == NULL;
    if (interruption && caller->session == NULL)
        return error_set(error, ERROR_UNREACHABLE, "interrupted");
    if (caller->session == NULL)
        caller->session = session_open(caller->options, caller->config, error);
    return caller->session != NULL;
}

Caller *caller_open(const Options *options, Config *config, GError **error)
{
    Caller caller = {.options = options, .config = config};

    if (!join_or_start(&caller, SPAN_ZERO, error))
        return NULL;
    config_ref(config);
    catch_signals();
    return g_memdup2(&caller, sizeof caller);
}

bool caller_reopen(Caller *caller, GError **error)
{
    g_clear_pointer(&caller->session, session_close);
    caller_pause(LOOK_AGAIN);
    return join_or_start(caller, caller->started_proxy ? SPAN_ZERO : SUCCESSOR_PATIENCE, error);
}

const Config *caller_config(const Caller *caller)
{
    return caller->config;
}

int caller_close(Caller *caller, int status)
{
    g_clear_pointer(&caller->session, session_close);
    config_unref(caller->config);
    g_free(caller);
    return interruption ? child_imitate(W_EXITCODE(0, interruption)) : status;
}

void response_clear(Response *response)
{
    head_clear(&response->head);
    if (response->body != NULL)
        g_string_free(response->body, true);
    *response = (Response){0};
}

/* The parameter `name` of the last member of a structured list, which is that of the nearest hop.
 */
static bool own_parameter(const Response *response, const char *field, const char *name,
                          Text *value)
{
    const Fields *fields = &response->head.fields;
    Text last = {"", 0}, item, key;

    for (unsigned i = 0; i < fields->count; i++)
        if (text_is(fields->items[i].name, field))
            for (Text rest = fields->items[i].value; syntax_next_item(&rest, ',', &item);)
                last = item;
    if (!syntax_next_item(&last, ';', &item) || !text_is(item, "weir"))
        return false;
    while (syntax_next_item(&last, ';', &item)) {
        syntax_split(item, '=', &key, value);
        if (text_is(key, name))
            return true;
    }
    return false;
}

bool response_is_problem(const Response *response)
{
    Text type;

    return own_parameter(response, "Proxy-Status", "error", &type);
}

char *response_detail(const Response *response)
{
    g_autoptr(json_t) problem = json_loadb(response->body->str, response->body->len, 0, NULL);
    const char *detail = json_string_value(json_object_get(problem, "detail"));

    return detail ? g_strdup(detail)
                  : g_strdup_printf("the proxy answered with status %d", response->head.status);
}

const char *response_poll(const Response *response)
{
    const Fields *fields = &response->head.fields;
    const char *location = fields_get(fields, FIELD_LOCATION);
    bool is_own = response->head.status == 202 && !fields_find(fields, "Weir-Tries");

    return is_own && location ? g_strrstr(location, POLLER_PATH) : NULL;
}

bool response_is_hit(const Response *response, Span *ttl)
{
    Text value;

    if (!own_parameter(response, "Cache-Status", "hit", &value) ||
        !own_parameter(response, "Cache-Status", "ttl", &value))
        return false;
    *ttl = span_seconds(CLAMP(g_ascii_strtoll(value.data, NULL, 10), -INT32_MAX, INT32_MAX));
    return true;
}

static size_t on_header(char *line, size_t one G_GNUC_UNUSED, size_t size, void *data)
{
    Receiver *receiver = data;

    return head_add_line(&receiver->response->head, (Text){line, size}, &receiver->error) ? size
                                                                                          : 0;
}

static bool take_piece(Receiver *receiver, Text piece)
{
    const Call *call = receiver->call;
    Response *response = receiver->response;

    if (call->write != NULL && !response_is_problem(response) && !response_poll(response))
        return call->write(piece, call->data) ||
               error_set_errno(&receiver->error, "cannot write the answer");
    if ((int64_t)(response->body->len + piece.size) > receiver->limit)
        return error_set(&receiver->error, ERROR_TOO_LARGE,
                         "the answer is larger than max-object (%s)",
                         units_format_size(receiver->limit).text);
    g_string_append_len(response->body, piece.data, (gssize)piece.size);
    return true;
}

static size_t on_body(char *piece, size_t one G_GNUC_UNUSED, size_t size, void *data)
{
    return take_piece(data, (Text){piece, size}) ? size : 0;
}

static void add_line(struct curl_slist **lines, const char *name, const char *value)
{
    g_autofree char *line = g_strconcat(name, *value ? ": " : ":", value, NULL);

    *lines = curl_slist_append(*lines, line);
}

static struct curl_slist *header_lines(const Caller *caller, const Call *call)
{
    const Fields *fields = call->request ? &call->request->fields : &(Fields){0};
    g_autofree char *wait = span_is_forever(call->wait)
                                ? g_strdup("forever")
                                : g_strdup_printf("%.3f", (double)call->wait.us / 1e6);
    struct curl_slist *lines = NULL;

    add_line(&lines, "Expect", "");
    add_line(&lines, "Weir-Wait", wait);
    if (caller->config->token != NULL)
        add_line(&lines, "Weir-Token", caller->config->token);
    if (call->cache_control != NULL)
        add_line(&lines, "Cache-Control", call->cache_control);
    for (unsigned i = 0; i < fields->count; i++)
        if (fields->items[i].id != FIELD_WEIR_WAIT)
            add_line(&lines, fields->items[i].name.data, fields->items[i].value.data);
    return lines;
}

static void describe(CURL *easy, const Caller *caller, const Call *call)
{
    const char *method = call->request ? call->request->method : call->method;
    g_autofree char *proxy = g_strconcat("http://", caller->session->address, "/", NULL);
    g_autofree char *url = call->request ? url_format(&call->request->url) : NULL;
    g_autofree char *target = url ? g_strconcat("/", url, NULL) : g_strdup(call->path);

    curl_easy_setopt(easy, CURLOPT_URL, proxy);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_REQUEST_TARGET, target);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)(strcmp(method, "HEAD") == 0));
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
    if (call->body != NULL) {
        Text body = text_in(call->body);

        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body.size > 0 ? body.data : "");
    }
}

/* Each call has a connection of its own, since libcurl resends a request when a reused one dies. */
static CURLcode perform(CURL *easy, const Receiver *receiver)
{
    const Call *call = receiver->call;
    CURLM *multi = curl_multi_init();
    CURLcode code = CURLE_ABORTED_BY_CALLBACK;
    int running = 0;

    curl_multi_add_handle(multi, easy);
    while ((call->outlasts_signals || !interruption) &&
           curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
        if (call->waiting != NULL && receiver->response->head.status == 0)
            call->waiting(call->data);
        curl_multi_poll(multi, NULL, 0, TICK_MILLIS, NULL);
    }

    const CURLMsg *message = curl_multi_info_read(multi, &running);
    if (message != NULL)
        code = message->data.result;
    curl_multi_remove_handle(multi, easy);
    curl_multi_cleanup(multi);
    return code;
}

bool caller_call(Caller *caller, const Call *call, Response *response, GError **error)
{
    Receiver receiver = {call, response, MAX(caller->config->max_object, 1 << 20), NULL};
    struct curl_slist *lines = header_lines(caller, call);
    CURL *easy = curl_easy_init();

    response_clear(response);
    response->body = g_string_new("");
    describe(easy, caller, call);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, lines);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, &receiver);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &receiver);

    CURLcode code = perform(easy, &receiver);
    curl_easy_cleanup(easy);
    curl_slist_free_all(lines);
    if (receiver.error != NULL) {
        g_propagate_error(error, receiver.error);
        return false;
    }
    if (!response->head.complete)
        return error_set(error, ERROR_UNREACHABLE, "the proxy at %s went away",
                         caller->session->address);
    return code == CURLE_OK ||
           error_set(error, ERROR_INVALID, "the answer broke off: %s", curl_easy_strerror(code));
}
