#include "cli/printer.h"

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "policy/condition.h"
#include "sys/clock.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void printer_clear(Printer *printer)
{
    g_free(printer->command);
    g_free(printer->last_trouble);
}

static Text body_of(const Response *response)
{
    return (Text){response->body->str, response->body->len};
}

static Digest digest_with(const Response *response, const char *date)
{
    Hasher hasher;

    hasher_start(&hasher, NULL);
    hasher_add(&hasher, &response->head.status, sizeof response->head.status);
    hasher_add_part(&hasher, text_of(date ? date : ""));
    hasher_add_part(&hasher, body_of(response));
    return hasher_finish(&hasher);
}

/* Updates `last`, and says whether that changed it. */
static bool differs(Digest *last, Digest digest)
{
    bool changed = !digest_equal(*last, digest);

    *last = digest;
    return changed;
}

/* What is wrong with an answer, or NULL if it is data. */
static char *find_trouble(const Settings *settings, const Response *response)
{
    int status = response->head.status;
    Evidence evidence = {status,
                         &response->head.fields,
                         {response->body->str, MIN(response->body->len, CONDITION_BODY_LIMIT)}};

    if (response_is_problem(response))
        return response_detail(response);
    if (conditions_hold(settings->refusal, &evidence) || conditions_hold(settings->halt, &evidence))
        return g_strdup_printf("the origin refused the request, with status %d", status);
    if (conditions_hold(settings->store_if, &evidence))
        return NULL;
    if (status == 200 || status == 203)
        return g_strdup("the origin's answer fails store-if");
    return status / 100 == 2 ? NULL : g_strdup_printf("the origin answered with status %d", status);
}

static bool print_line(Text text, GError **error)
{
    bool has_ending = text.size > 0 && text.data[text.size - 1] == '\n';

    return (fwrite(text.data, 1, text.size, stdout) == text.size &&
            (has_ending || putchar('\n') != EOF) && fflush(stdout) == 0) ||
           error_set_errno(error, "cannot write the answer");
}

static char *format_now(void)
{
    int64_t millis = clock_wall().us / 1000;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(millis / 1000);
    g_autofree char *seconds = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");

    return g_strdup_printf("%s.%03dZ", seconds, (int)(millis % 1000));
}

static void add_body(json_t *line, Text body)
{
    json_t *text = json_stringn(body.data, body.size);
    g_autofree char *encoded = text ? NULL : g_base64_encode((const guchar *)body.data, body.size);

    json_object_set_new(line, text ? "body" : "base64", text ? text : json_string(encoded));
}

static bool print_json(const Response *response, const char *trouble, GError **error)
{
    g_autofree char *time = format_now();
    g_autoptr(json_t) line = json_pack("{ss si}", "time", time, "status", response->head.status);

    if (trouble != NULL)
        json_object_set_new(line, "error", json_text(trouble));
    if (!response_is_problem(response))
        add_body(line, body_of(response));

    g_autofree char *text = json_dumps(line, JSON_COMPACT);
    return print_line(text_of(text), error);
}

/* The command need not read all of it. */
static void feed(int input, Text body)
{
    for (ssize_t written = 0; written >= 0 && body.size > 0;) {
        body = (Text){body.data + written, body.size - (size_t)written};
        written = write(input, body.data, body.size);
    }
    close(input);
}

static bool run_command(const char *command, Text body, GError **error)
{
    const char *argv[] = {"/bin/sh", "-c", command, NULL};
    g_autoptr(GError) failure = NULL;
    int input, status = 0;
    GPid child;

    if (!g_spawn_async_with_pipes(NULL, (char **)argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                  &child, &input, NULL, NULL, error))
        return false;
    feed(input, body);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        kill(child, SIGTERM); /* we are being stopped */
    if (!g_spawn_check_wait_status(status, &failure) && !caller_is_interrupted())
        log_line("--exec: %s", failure->message);
    return true;
}

/* A run of the same trouble is told once. */
static void report(Printer *printer, const char *trouble)
{
    if (trouble != NULL && g_strcmp0(trouble, printer->last_trouble) != 0)
        log_line("%s", trouble);
    g_free(printer->last_trouble);
    printer->last_trouble = g_strdup(trouble);
}

bool printer_take(Printer *printer, const Response *response, GError **error)
{
    const char *date = fields_get(&response->head.fields, FIELD_DATE);
    Span ttl;

    if (!response_is_problem(response) &&
        !differs(&printer->last_copy, digest_with(response, date)) &&
        response_is_hit(response, &ttl))
        return true;

    g_autofree char *trouble = find_trouble(printer->settings, response);
    bool is_news = g_strcmp0(trouble, printer->last_trouble) != 0;

    report(printer, trouble);
    if (trouble != NULL)
        return !printer->json || (printer->changes && !is_news) ||
               print_json(response, trouble, error);
    if (!differs(&printer->last_content, digest_with(response, NULL)) && printer->changes)
        return true;
    printer->count--;
    if (printer->json && !print_json(response, NULL, error))
        return false;
    if (printer->command != NULL)
        return run_command(printer->command, body_of(response), error);
    return printer->json || print_line(body_of(response), error);
}
