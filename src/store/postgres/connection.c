#include "store/postgres/connection.h"

#include "sys/clock.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { MOST_VALUES = 24, OID_BYTEA = 17, OID_BIGINT = 20, OID_TEXT = 25 };

/* The server gives up before we do, so that a slow statement does not cost the connection. */
static const char session[] = "SET statement_timeout = 2200;"
                              "SET idle_in_transaction_session_timeout = 2000;"
                              "SET default_transaction_isolation = 'read committed'";

/* The lock's number spells "weir". */
static const char lock_formats[] =
    "BEGIN; SELECT pg_advisory_xact_lock(2003134834);"
    "CREATE TABLE IF NOT EXISTS weir_formats (component text PRIMARY KEY, version bigint NOT NULL)";

struct Postgres {
    char *url, *password;
    const Component *component;
    PGconn *handle;
    GHashTable *statements; /* names, by the address of their SQL */
    GQueue notifications;
    int bell;
    GError *failure; /* of the last attempt to connect */
    MonoTime next_attempt;
};

/* libpq would take part of such a password for the host or port, and quote it in its errors. */
static bool has_stray_at_sign(const char *url)
{
    const char *authority = strstr(url, "://"), *last = strrchr(url, '@');

    return authority && last && authority + 3 + strcspn(authority + 3, "@/") != last;
}

Postgres *postgres_new(const char *url, const Component *component, GError **error)
{
    PQconninfoOption *options = has_stray_at_sign(url) ? NULL : PQconninfoParse(url, NULL);

    if (!options) {
        error_set(error, ERROR_INVALID,
                  "the database setting is not a valid PostgreSQL URL; in a user name or "
                  "password, write @ as %%40, / as %%2F and %% as %%25");
        return NULL;
    }

    g_autoptr(Postgres) postgres = g_new0(Postgres, 1);
    for (PQconninfoOption *option = options; option->keyword; option++)
        if (strcmp(option->keyword, "password") == 0 && option->val && *option->val)
            postgres->password = g_strdup(option->val);
    PQconninfoFree(options);
    postgres->url = g_strdup(url);
    postgres->component = component;
    postgres->statements = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    postgres->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (postgres->bell >= 0)
        return g_steal_pointer(&postgres);
    error_set_errno(error, "cannot prepare a connection to the database");
    return NULL;
}

void postgres_free(Postgres *postgres)
{
    postgres_disconnect(postgres);
    g_queue_clear_full(&postgres->notifications, g_free);
    g_hash_table_unref(postgres->statements);
    g_clear_error(&postgres->failure);
    close(postgres->bell);
    g_free(postgres->password);
    g_free(postgres->url);
    g_free(postgres);
}

bool postgres_is_connected(const Postgres *postgres)
{
    return postgres->handle != NULL;
}

void postgres_disconnect(Postgres *postgres)
{
    g_clear_pointer(&postgres->handle, PQfinish);
    g_hash_table_remove_all(postgres->statements);
}

static bool fail(Postgres *postgres, ErrorCode code, const char *cause, GError **error)
{
    g_autoptr(GString) line = g_string_new_len(cause, (gssize)strcspn(cause, "\n"));

    if (postgres->password)
        g_string_replace(line, postgres->password, "***", 0);
    if (code == ERROR_UNREACHABLE)
        postgres_disconnect(postgres);
    return error_set(error, code, "the database %s: %s",
                     code == ERROR_UNREACHABLE ? "is unreachable" : "reports an error", line->str);
}

static bool fail_connection(Postgres *postgres, GError **error)
{
    return fail(postgres, ERROR_UNREACHABLE,
                postgres->handle ? PQerrorMessage(postgres->handle) : "the connection was lost",
                error);
}

/* By the codes in appendix A of PostgreSQL's manual. */
static ErrorCode classify(const char *state)
{
    static const struct {
        const char *prefix;
        ErrorCode code;
    } kinds[] = {
        {"08", ERROR_UNREACHABLE},    {"57P", ERROR_UNREACHABLE}, /* shutting down */
        {"25P03", ERROR_UNREACHABLE},                             /* we were too slow */
        {"25006", ERROR_UNREACHABLE}, /* no longer the primary, so look for the new one */
        {"42P01", ERROR_UNREACHABLE}, /* the tables were dropped, and connecting makes them anew */
        {"40", ERROR_BUSY},           {"55P03", ERROR_BUSY},      {"57014", ERROR_BUSY},
        {"53100", ERROR_NO_SPACE},    {"XX", ERROR_DAMAGED},
    };

    for (size_t i = 0; state && i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(state, kinds[i].prefix))
            return kinds[i].code;
    return state ? ERROR_SYSTEM : ERROR_UNREACHABLE;
}

static bool check(Postgres *postgres, const PGresult *result, GError **error)
{
    ExecStatusType status = PQresultStatus(result);

    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
        return true;

    const char *cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!cause)
        return fail_connection(postgres, error);
    return fail(postgres, classify(PQresultErrorField(result, PG_DIAG_SQLSTATE)), cause, error);
}

static int poll_timeout(Span span)
{
    return span_is_forever(span) ? -1 : (int)CLAMP((span.us + 999) / 1000, 0, INT_MAX);
}

static bool await_result(Postgres *postgres, MonoTime deadline, GError **error)
{
    PGconn *handle = postgres->handle;
    int unsent;

    while ((unsent = PQflush(handle)) != 0 || PQisBusy(handle)) {
        struct pollfd socket = {PQsocket(handle), POLLIN | (unsent ? POLLOUT : 0), 0};

        if (unsent < 0)
            return fail_connection(postgres, error);
        if (poll(&socket, 1, poll_timeout(mono_since(deadline, clock_mono()))) == 0)
            return fail(postgres, ERROR_UNREACHABLE, "it does not answer", error);
        if (!PQconsumeInput(handle))
            return fail_connection(postgres, error);
    }
    return true;
}

/* The last result of what was `sent`, which is the error if there was one. */
static PGresult *collect(Postgres *postgres, bool sent, GError **error)
{
    MonoTime deadline = mono_add(clock_mono(), POSTGRES_TIMEOUT);
    g_autoptr(PGresult) last = NULL;

    if (!sent) {
        fail_connection(postgres, error);
        return NULL;
    }
    while (await_result(postgres, deadline, error)) {
        PGresult *result = PQgetResult(postgres->handle);

        if (!result)
            return check(postgres, last, error) ? g_steal_pointer(&last) : NULL;
        PQclear(last);
        last = result;
    }
    return NULL;
}

static bool run_script(Postgres *postgres, const char *sql, GError **error)
{
    g_autoptr(PGresult) result = collect(postgres, PQsendQuery(postgres->handle, sql), error);

    return result != NULL;
}

typedef struct {
    int count;
    Oid types[MOST_VALUES];
    const char *data[MOST_VALUES];
    int sizes[MOST_VALUES], binary[MOST_VALUES];
    int64_t numbers[MOST_VALUES];
} Parameters;

static void add_parameter(Parameters *parameters, const Value *value)
{
    int i = parameters->count++;
    Text bytes = value->bytes;

    g_assert(i < MOST_VALUES);
    if (value->kind == VALUE_INT) {
        parameters->numbers[i] = GINT64_TO_BE(value->number);
        bytes = (Text){(const char *)&parameters->numbers[i], sizeof(int64_t)};
    }
    parameters->types[i] = value->kind == VALUE_INT    ? OID_BIGINT
                           : value->kind == VALUE_BLOB ? OID_BYTEA
                                                       : OID_TEXT;
    parameters->data[i] = bytes.data;
    parameters->sizes[i] = (int)bytes.size;
    parameters->binary[i] = 1;
}

static const char *prepare(Postgres *postgres, const char *sql, const Parameters *parameters,
                           GError **error)
{
    const char *known = g_hash_table_lookup(postgres->statements, sql);

    if (known)
        return known;

    g_autofree char *name = g_strdup_printf("s%u", g_hash_table_size(postgres->statements));
    g_autoptr(PGresult) result = collect(
        postgres, PQsendPrepare(postgres->handle, name, sql, parameters->count, parameters->types),
        error);
    if (!result)
        return NULL;
    g_hash_table_insert(postgres->statements, (void *)sql, name);
    return g_steal_pointer(&name);
}

PGresult *postgres_query(Postgres *postgres, const char *sql, const Value *values, GError **error)
{
    Parameters parameters = {0};

    while (values && values[parameters.count].kind != VALUE_END)
        add_parameter(&parameters, &values[parameters.count]);

    const char *name = prepare(postgres, sql, &parameters, error);
    if (!name)
        return NULL;
    return collect(postgres,
                   PQsendQueryPrepared(postgres->handle, name, parameters.count, parameters.data,
                                       parameters.sizes, parameters.binary, 1),
                   error);
}

bool postgres_run(Postgres *postgres, const char *sql, const Value *values, GError **error)
{
    g_autoptr(PGresult) result = postgres_query(postgres, sql, values, error);

    return result != NULL;
}

void postgres_rollback(Postgres *postgres)
{
    if (postgres->handle && PQtransactionStatus(postgres->handle) != PQTRANS_IDLE)
        run_script(postgres, "ROLLBACK", NULL);
}

int64_t postgres_int(const PGresult *result, int row, int column)
{
    Text bytes = postgres_bytes(result, row, column);
    uint64_t number = bytes.size > 0 && bytes.data[0] & 0x80 ? UINT64_MAX : 0;

    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return (int64_t)number;
}

Text postgres_bytes(const PGresult *result, int row, int column)
{
    return (Text){PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column)};
}

static bool require_schema(Postgres *postgres, GError **error)
{
    const Component *component = postgres->component;

    if (!run_script(postgres, lock_formats, error))
        return false;

    g_autoptr(PGresult) found =
        postgres_query(postgres, "SELECT version FROM weir_formats WHERE component = $1",
                       VALUES(value_text(component->name)), error);
    if (!found)
        return false;
    if (PQntuples(found) > 0 && postgres_int(found, 0, 0) > component->version)
        return error_set(error, ERROR_TOO_NEW,
                         "the database's %s has format %" G_GINT64_FORMAT
                         " and this weir knows only %u; upgrade weir",
                         component->name, postgres_int(found, 0, 0), component->version);
    if (PQntuples(found) == 0 &&
        !(run_script(postgres, component->schema, error) &&
          postgres_run(postgres, "INSERT INTO weir_formats VALUES ($1, $2)",
                       VALUES(value_text(component->name), value_int(component->version)), error)))
        return false;
    return run_script(postgres, "COMMIT", error);
}

static void ignore_notice(void *data G_GNUC_UNUSED, const char *message G_GNUC_UNUSED)
{
}

/* Only the blocking call gives each of several hosts its own time. The URL overrides the rest. */
static bool establish(Postgres *postgres, GError **error)
{
    const char *const names[] = {"connect_timeout",
                                 "target_session_attrs",
                                 "keepalives_idle",
                                 "tcp_user_timeout",
                                 "application_name",
                                 "dbname",
                                 NULL};
    const char *const values[] = {"3", "read-write", "10", "15000", "weir", postgres->url, NULL};
    const char *setup = postgres->component->setup;

    postgres->handle = PQconnectdbParams(names, values, 1);
    if (PQstatus(postgres->handle) != CONNECTION_OK || PQsetnonblocking(postgres->handle, 1) != 0)
        return fail_connection(postgres, error);
    PQsetNoticeProcessor(postgres->handle, ignore_notice, NULL);
    return run_script(postgres, session, error) && require_schema(postgres, error) &&
           (!setup || run_script(postgres, setup, error));
}

bool postgres_connect(Postgres *postgres, GError **error)
{
    if (postgres->handle)
        return true;
    if (!postgres->failure || clock_mono().us >= postgres->next_attempt.us) {
        g_clear_error(&postgres->failure);
        if (establish(postgres, &postgres->failure))
            return true;
        postgres_disconnect(postgres);
        postgres->next_attempt = mono_add(clock_mono(), POSTGRES_RETRY);
    }
    g_propagate_error(error, g_error_copy(postgres->failure));
    return false;
}

static void take_notifications(Postgres *postgres)
{
    PGnotify *notification;

    while (postgres->handle && (notification = PQnotifies(postgres->handle))) {
        g_queue_push_tail(&postgres->notifications, g_strdup(notification->extra));
        PQfreemem(notification);
    }
}

void postgres_wait(Postgres *postgres, Span limit)
{
    struct pollfd sources[] = {{postgres->bell, POLLIN, 0},
                               {PQsocket(postgres->handle), POLLIN, 0}};
    eventfd_t rings;

    take_notifications(postgres);
    if (postgres->notifications.length > 0)
        limit = SPAN_ZERO;
    poll(sources, G_N_ELEMENTS(sources), poll_timeout(limit));
    if (sources[0].revents)
        eventfd_read(postgres->bell, &rings);
    if (sources[1].revents && !PQconsumeInput(postgres->handle))
        postgres_disconnect(postgres);
}

void postgres_wake(Postgres *postgres)
{
    eventfd_write(postgres->bell, 1);
}

char *postgres_next_notification(Postgres *postgres)
{
    take_notifications(postgres);
    return g_queue_pop_head(&postgres->notifications);
}
