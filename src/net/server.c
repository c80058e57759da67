#include "base/log.h"
#include "net/acceptor.h"
#include "net/server_private.h"
#include "sys/clock.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { SWEEP_SECONDS = 1, ROUNDS_PER_TURN = 16 };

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

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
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
    g_queue_push_tail_link(&server->clients, &client->link);
    if (client_uses_tls(client)) {
        g_hash_table_insert(server->secured, GINT_TO_POINTER(client->fd), client);
        gnutls_transport_set_pull_function(client_session(client), pull);
    }
}

/* The CONNECT target chooses the certificate. SNI is never consulted. */
static int on_certificate_wanted(gnutls_session_t session,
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

/* The sweep keeps the deadlines, so libmicrohttpd's only timeout is 0: work left over. */
static void daemon_run(void *data)
{
    Daemon *daemon = data;
    MHD_UNSIGNED_LONG_LONG timeout = 0;

    timer_stop(&daemon->turn);
    for (int round = 0; round < ROUNDS_PER_TURN; round++) {
        MHD_run(daemon->daemon);
        if (MHD_get_timeout(daemon->daemon, &timeout) == MHD_NO || timeout > 0)
            return;
    }
    daemon_wake(daemon);
}

static void on_daemon_ready(void *daemon, uint32_t events G_GNUC_UNUSED)
{
    daemon_run(daemon);
}

void daemon_wake(Daemon *daemon)
{
    timer_soon(&daemon->turn);
}

static void daemon_stop(Daemon *daemon)
{
    g_clear_pointer(&daemon->watch, loop_unwatch);
    g_clear_pointer(&daemon->daemon, MHD_stop_daemon);
    timer_stop(&daemon->turn);
}

/* Only the raw target is used, and libmicrohttpd 1.0 would refuse a path such as "/100%". */
static size_t leave_escaped(void *data G_GNUC_UNUSED,
                            struct MHD_Connection *connection G_GNUC_UNUSED, char *text)
{
    return strlen(text);
}

static bool daemon_start(Daemon *daemon, bool secure)
{
    /*
     * MHD_USE_NO_THREAD_SAFETY, without which 1.0 defers each MHD_add_connection(). It is given by
     * value, since a binary built on 0.9.75, which ignores it, may be run with 1.0.
     */
    const unsigned one_thread = 1U << 19;
    unsigned flags = MHD_USE_EPOLL | MHD_USE_TURBO | MHD_USE_NO_LISTEN_SOCKET | one_thread |
                     MHD_ALLOW_SUSPEND_RESUME | (secure ? MHD_USE_TLS : 0);
    daemon->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, client_on_request, NULL, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)POOL_SIZE, MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT_MAX,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_URI_LOG_CALLBACK, client_on_target, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, client_on_completed, NULL, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, daemon->server, MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        secure ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, on_certificate_wanted,
        MHD_OPTION_END);
    if (daemon->daemon) {
        int fd = MHD_get_daemon_info(daemon->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
        daemon->watch = loop_watch(daemon->server->loop, fd, EPOLLIN, on_daemon_ready, daemon);
    }
    if (!daemon->watch) {
        log_line("cannot start libmicrohttpd%s, so a connection was dropped",
                 secure ? " with TLS" : "");
        daemon_stop(daemon);
    }
    return daemon->daemon != NULL;
}

void server_add(Server *server, int fd, const Origin *connected, Leaf *leaf)
{
    static const struct sockaddr_in nobody = {.sin_family = AF_INET};
    Daemon *daemon = leaf ? &server->secure : &server->plain;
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
    if (daemon->daemon || daemon_start(daemon, leaf != NULL)) {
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
        .plain = {.server = server, .turn = timer_new(loop, daemon_run, &server->plain)},
        .secure = {.server = server, .turn = timer_new(loop, daemon_run, &server->secure)},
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
    daemon_stop(&server->plain);
    daemon_stop(&server->secure);
    timer_stop(&server->sweep);
    g_hash_table_unref(server->secured);
    g_free(server);
}
