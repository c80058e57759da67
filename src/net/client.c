#include "http/admission.h"
#include "net/server_private.h"

#include <sys/epoll.h>

/* What libmicrohttpd takes from the pool to list a field, a cookie or a query argument. */
enum { POOL_ITEM_SIZE = 64, SMALLEST_RESPONSE_HEAD = 1024 };

bool client_uses_tls(const Client *client)
{
    return client->leaf != NULL;
}

gnutls_session_t client_session(const Client *client)
{
    return MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)
        ->tls_session;
}

void client_doom(Client *client)
{
    client->is_doomed = true;
    shutdown(client->fd, SHUT_RDWR);
    client_resume(client);
}

void client_abort(Client *client, const char *response)
{
    if (client_uses_tls(client))
        gnutls_record_send(client_session(client), response, strlen(response));
    else
        send(client->fd, response, strlen(response), MSG_NOSIGNAL);
    client_doom(client);
}

static void reject(Client *client, Rejection rejection, const char *detail)
{
    g_autofree char *response = client->daemon->server->events->reject(rejection, detail);

    client_abort(client, response);
}

static void on_hang_up(void *client, uint32_t events G_GNUC_UNUSED)
{
    client_doom(client);
}

static bool suspend(Client *client, uint32_t events, LoopReady ready)
{
    if (client->is_doomed || client->is_suspended)
        return false;
    MHD_suspend_connection(client->connection);
    client->is_suspended = true;
    client->watch = loop_watch(client->daemon->server->loop, client->fd, events, ready, client);
    return true;
}

bool client_suspend(Client *client)
{
    return suspend(client, EPOLLRDHUP, on_hang_up);
}

static void on_readable(void *client, uint32_t events G_GNUC_UNUSED)
{
    client_resume(client);
}

void client_await_bytes(Client *client)
{
    suspend(client, EPOLLIN, on_readable);
}

void client_resume(Client *client)
{
    if (!client->is_suspended)
        return;
    client->is_suspended = false;
    g_clear_pointer(&client->watch, loop_unwatch);
    MHD_resume_connection(client->connection);
    daemon_wake(client->daemon);
}

void client_reply(Client *client, Reply *reply)
{
    client->reply = reply_ref(reply);
    client_resume(client);
}

static size_t count_of(char wanted, Text text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == wanted;
    return count;
}

/* The only place where the target can be had as it was sent. */
void *client_on_target(void *unused G_GNUC_UNUSED, const char *target,
                       struct MHD_Connection *connection)
{
    Client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    Text text = text_of(target ? target : "");
    const char *query = memchr(text.data, '?', text.size);
    size_t arguments = query ? 1 + count_of('&', text_of(query)) : 0;

    client->phase = PHASE_HEAD;
    client->since = client->daemon->server->seconds;
    client->has_asked = true;
    client->pool_used = text.size + arguments * POOL_ITEM_SIZE;
    g_string_set_size(client->target, text.size);
    memcpy(client->target->str, text.data, text.size);
    /* Refused here, because 0.9.75 hangs when the arguments use up the pool. */
    if (arguments > QUERY_ARGUMENT_LIMIT)
        reject(client, REJECT_TARGET, "a URL may have 256 query arguments at most");
    else if (text.size > TARGET_LIMIT)
        reject(client, REJECT_TARGET, "a URL may have 16 KiB at most");
    return client;
}

typedef struct {
    Fields *fields;
    size_t pool_used;
    bool overflowed;
} Gathering;

static enum MHD_Result gather_field(void *data, enum MHD_ValueKind kind G_GNUC_UNUSED,
                                    const char *name, size_t name_size, const char *value,
                                    size_t value_size)
{
    Gathering *gathering = data;
    Text text = {value, value_size};

    if (!fields_borrow(gathering->fields, (Text){name, name_size}, text)) {
        gathering->overflowed = true;
        return MHD_NO;
    }
    gathering->pool_used += name_size + value_size + sizeof ": \r\n" + POOL_ITEM_SIZE;
    if (gathering->fields->items[gathering->fields->count - 1].id == FIELD_COOKIE)
        gathering->pool_used += value_size + (1 + count_of(';', text)) * POOL_ITEM_SIZE;
    return MHD_YES;
}

static enum MHD_Result send_reply(Client *client)
{
    Reply *reply = client->reply;

    /* libmicrohttpd would close the connection without a word. */
    if (client->pool_used + reply->head_size > POOL_SIZE) {
        reject(client, REJECT_RESPONSE,
               "the heads of the request and its answer may have 32 KiB between them");
        return MHD_NO;
    }
    return MHD_queue_response(client->connection, (unsigned)reply->status, reply->response);
}

static enum MHD_Result take_head(Client *client, const char *method)
{
    Server *server = client->daemon->server;
    Field storage[REQUEST_FIELD_LIMIT];
    Inbound inbound = {method, client->target->str, fields_borrowing(storage, REQUEST_FIELD_LIMIT),
                       0, client->connected};
    Gathering gathering = {&inbound.fields, client->pool_used, false};
    g_autoptr(GError) error = NULL;

    client->phase = PHASE_BODY;
    MHD_get_connection_values_n(client->connection, MHD_HEADER_KIND, gather_field, &gathering);
    client->pool_used = gathering.pool_used;
    if (gathering.overflowed)
        reject(client, REJECT_HEAD, "a request may have 128 headers at most");
    else if (client->pool_used + SMALLEST_RESPONSE_HEAD > POOL_SIZE)
        reject(client, REJECT_HEAD,
               "a request's head may have 31 KiB at most, with cookies counted twice");
    else if (!admission_check(method, &inbound.fields, &inbound.length, &error))
        reject(client, REJECT_MALFORMED, error->message);
    else
        client->exchange = server->events->head(server->data, client, &inbound);

    /* A reply in this first call closes the connection, which is right only to skip a body. */
    if (client->reply && inbound.length != 0)
        return send_reply(client);
    return client->is_doomed ? MHD_NO : MHD_YES;
}

enum MHD_Result client_on_request(void *unused G_GNUC_UNUSED,
                                  struct MHD_Connection *connection G_GNUC_UNUSED,
                                  const char *path G_GNUC_UNUSED, const char *method,
                                  const char *version G_GNUC_UNUSED, const char *upload,
                                  size_t *upload_size, void **context)
{
    Client *client = *context;
    const ClientEvents *events = client->daemon->server->events;

    if (client->is_doomed)
        return MHD_NO;
    if (client->phase == PHASE_HEAD)
        return take_head(client, method);
    if (*upload_size > 0) {
        events->body(client->exchange, (Text){upload, *upload_size});
        *upload_size = 0;
        return client->is_doomed ? MHD_NO : MHD_YES;
    }
    if (client->phase == PHASE_BODY && !client->reply)
        events->whole(client->exchange);
    client->phase = PHASE_REPLY;
    return client->reply ? send_reply(client) : MHD_YES;
}

void client_end_request(Client *client)
{
    Server *server = client->daemon->server;

    g_clear_pointer(&client->exchange, server->events->over);
    g_clear_pointer(&client->reply, reply_unref);
    client->phase = PHASE_IDLE;
    client->since = server->seconds;
}

void client_on_completed(void *unused G_GNUC_UNUSED, struct MHD_Connection *connection,
                         void **context, enum MHD_RequestTerminationCode code)
{
    Client *client = *context;

    if (!client)
        return;
    client_end_request(client);
    /* After a broken body 0.9.75 leaves the socket open, until it next looks at timeouts. */
    if (code == MHD_REQUEST_TERMINATED_WITH_ERROR) {
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 1U);
        daemon_wake(client->daemon);
    }
}
