#include "base/log.h"
#include "net/acceptor.h"
#include "net/server_private.h"
#include "sys/clock.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { SWEEP_SECONDS = 1 };

/* GnuTLS's certificate callback has no argument of ours. */
static _Thread_local Server *this_server;

/* Clients retry, so a host is named once a minute at most. */
static void report_distrust(const char *host)
{
    static GMutex lock;
    static char last_host[HOST_SIZE];
    static MonoTime quiet_until;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    MonoTime now = clock_mono();

    (void)locker;
    if (now.us < quiet_until.us && strcmp(host, last_host) == 0)
        return;
    g_strlcpy(last_host, host, sizeof last_host);
    quiet_until = mono_add(now, span_minutes(1));
    log_line("a client left after seeing weir's certificate for %s; to make it trust weir, start "
             "it with \"weir run -- COMMAND\", or give it ca.pem from the state folder",
             host);
}

static void client_free(Client *client)
{
    g_clear_pointer(&client->leaf, leaf_unref);
    g_string_free(client->target, TRUE);
    g_free(client->connected);
    g_free(client);
}

static void on_closed(Server *server, Client *client)
{
    if (client_uses_tls(client))
        g_hash_table_remove(server->secured, GINT_TO_POINTER(client->fd));
    if (client->saw_certificate && !client->has_asked && !client->is_doomed)
        report_distrust(client->connected->host);
    /* 0.9.75 does not always report the end of a request. */
    client_end_request(client);
    client->daemon->clients--;
    g_queue_unlink(&server->clients, &client->link);
    client_free(client);
}

static Client *secured_client(int fd)
{
    return g_hash_table_lookup(this_server->secured, GINT_TO_POINTER(fd));
}

/* libmicrohttpd 0.9.75 spins on a handshake that is waiting for the client. */
static ssize_t pull(gnutls_transport_ptr_t transport, void *buffer, size_t capacity)
{
    int fd = GPOINTER_TO_INT(transport);
    ssize_t size = recv(fd, buffer, capacity, 0);

    if (size < 0 && errno == EAGAIN) {
        Client *client = secured_client(fd);
        if (client && !client->has_asked)
            client_await_bytes(client);
        errno = EAGAIN;
    }
    return size;
}

void server_on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code)
{
    Server *server = data;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        on_closed(server, *context);
        return;
    }
    Client *client = g_steal_pointer(&server->arriving);
    client->connection = connection;
    *context = client;
    client->daemon->clients++;
    g_queue_push_tail_link(&server->clients, &client->link);
    if (client_uses_tls(client)) {
        g_hash_table_insert(server->secured, GINT_TO_POINTER(client->fd), client);
        gnutls_transport_set_pull_function(client_session(client), pull);
    }
}

/* The CONNECT target chooses the certificate. SNI is never consulted. */
int server_on_certificate_wanted(gnutls_session_t session,
                                 const gnutls_datum_t *issuers G_GNUC_UNUSED,
                                 int issuer_count G_GNUC_UNUSED,
                                 const gnutls_pk_algorithm_t *algorithms G_GNUC_UNUSED,
                                 int algorithm_count G_GNUC_UNUSED, gnutls_pcert_st **chain,
                                 unsigned *chain_length, gnutls_privkey_t *key)
{
    Client *client = secured_client(gnutls_transport_get_int(session));

    if (!client)
        return -1;
    client->saw_certificate = true;
    *chain = &client->leaf->certificate;
    *chain_length = 1;
    *key = client->leaf->key;
    return 0;
}

void server_add(Server *server, int fd, const Origin *connected, Leaf *leaf)
{
    static const struct sockaddr_in nobody = {.sin_family = AF_INET};
    Daemon *daemon = daemon_with_room(server, leaf != NULL);
    Client *client = g_new(Client, 1);

    *client = (Client){.link.data = client,
                       .daemon = daemon,
                       .fd = fd,
                       .leaf = leaf,
                       .connected = connected ? g_memdup2(connected, sizeof *connected) : NULL,
                       .phase = PHASE_HEAD,
                       .since = server->seconds,
                       .target = g_string_new(NULL)};
    server->arriving = client;
    if (daemon) {
        MHD_add_connection(daemon->daemon, fd, (const struct sockaddr *)&nobody, sizeof nobody);
        daemon_wake(daemon);
    } else {
        close(fd);
    }
    g_clear_pointer(&server->arriving, client_free);
    if (!server->sweep.place)
        timer_after(&server->sweep, span_seconds(SWEEP_SECONDS));
}

/* How long nothing has moved in a request's body or its reply, as the kernel knows it. */
static unsigned seconds_stalled(const Client *client)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;

    getsockopt(client->fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    return MIN(info.tcpi_last_data_recv, info.tcpi_last_data_sent) / 1000;
}

static bool is_overdue(const Client *client, unsigned head_seconds, unsigned idle_seconds)
{
    unsigned waited = client->daemon->server->seconds - client->since;

    if (client->phase == PHASE_HEAD)
        return waited > head_seconds;
    if (waited <= idle_seconds || client->is_suspended)
        return false;
    return client->phase == PHASE_IDLE ||
           seconds_stalled(client) > MAX(idle_seconds, HEAD_DEADLINE_SECONDS);
}

static void close_overdue(Server *server, unsigned head_seconds, unsigned idle_seconds)
{
    for (GList *link = server->clients.head; link; link = link->next)
        if (is_overdue(link->data, head_seconds, idle_seconds))
            client_doom(link->data);
}

static void on_sweep(void *data)
{
    Server *server = data;

    server->seconds += SWEEP_SECONDS;
    close_overdue(server, HEAD_DEADLINE_SECONDS, IDLE_SECONDS);
    if (server->clients.head)
        timer_after(&server->sweep, span_seconds(SWEEP_SECONDS));
}

void server_shed(Server *server)
{
    if (server->shed_at != server->seconds)
        close_overdue(server, SWEEP_SECONDS, SWEEP_SECONDS);
    server->shed_at = server->seconds;
}

bool server_is_busy(const Server *server)
{
    for (const GList *link = server->clients.head; link; link = link->next)
        if (((const Client *)link->data)->phase >= PHASE_BODY)
            return true;
    return false;
}

Server *server_new(Loop *loop, const ClientEvents *events, void *data)
{
    Server *server = g_new(Server, 1);

    *server = (Server){
        .loop = loop,
        .events = events,
        .data = data,
        .daemons = g_ptr_array_new_with_free_func(daemon_free),
        .secured = g_hash_table_new(NULL, NULL),
        .sweep = timer_new(loop, on_sweep, server),
    };
    this_server = server;
    return server;
}

void server_free(Server *server)
{
    /* libmicrohttpd will not stop while a connection is suspended. */
    for (GList *link = server->clients.head; link; link = link->next)
        client_doom(link->data);
    g_ptr_array_unref(server->daemons);
    timer_stop(&server->sweep);
    g_hash_table_unref(server->secured);
    g_free(server);
}
