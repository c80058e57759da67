/* libmicrohttpd's daemons, run from a Loop. */
#include "base/log.h"
#include "net/server_private.h"

#include <sys/epoll.h>

enum {
    ROUNDS_PER_TURN = 16,
    /* To resume one connection, a daemon walks all that it has suspended. */
    CLIENTS_PER_DAEMON = 128,
    /*
     * MHD_USE_NO_THREAD_SAFETY, without which 1.0 defers each MHD_add_connection(). It is given by
     * value, since a binary built on 0.9.75, which ignores it, may be run with 1.0.
     */
    ONE_THREAD = 1 << 19,
};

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

/* Only the raw target is used, and libmicrohttpd 1.0 would refuse a path such as "/100%". */
static size_t leave_escaped(void *data G_GNUC_UNUSED,
                            struct MHD_Connection *connection G_GNUC_UNUSED, char *text)
{
    return strlen(text);
}

static struct MHD_Daemon *start(Server *server, bool secure)
{
    unsigned flags = MHD_USE_EPOLL | MHD_USE_TURBO | MHD_USE_NO_LISTEN_SOCKET | ONE_THREAD |
                     MHD_ALLOW_SUSPEND_RESUME | (secure ? MHD_USE_TLS : 0);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, POOL_SIZE, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, INT_MAX, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)client_on_target, NULL},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_escaped, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)client_on_completed, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)server_on_connection, server},
        {secure ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, 0, server_on_certificate_wanted},
        {MHD_OPTION_END, 0, NULL},
    };

    return MHD_start_daemon(flags, 0, NULL, NULL, client_on_request, NULL, MHD_OPTION_ARRAY,
                            options, MHD_OPTION_END);
}

void daemon_free(gpointer data)
{
    Daemon *daemon = data;

    g_clear_pointer(&daemon->watch, loop_unwatch);
    g_clear_pointer(&daemon->daemon, MHD_stop_daemon);
    timer_stop(&daemon->turn);
    g_free(daemon);
}

static Daemon *daemon_new(Server *server, bool secure)
{
    Daemon *daemon = g_new(Daemon, 1);

    *daemon = (Daemon){.server = server,
                       .secure = secure,
                       .daemon = start(server, secure),
                       .turn = timer_new(server->loop, daemon_run, daemon)};
    if (daemon->daemon) {
        int fd = MHD_get_daemon_info(daemon->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
        daemon->watch = loop_watch(server->loop, fd, EPOLLIN, on_daemon_ready, daemon);
    }
    if (!daemon->watch) {
        log_line("cannot start libmicrohttpd%s, so a connection was dropped",
                 secure ? " with TLS" : "");
        daemon_free(daemon);
        return NULL;
    }
    g_ptr_array_add(server->daemons, daemon);
    return daemon;
}

Daemon *daemon_with_room(Server *server, bool secure)
{
    for (guint i = 0; i < server->daemons->len; i++) {
        Daemon *daemon = server->daemons->pdata[i];
        if (daemon->secure == secure && daemon->clients < CLIENTS_PER_DAEMON)
            return daemon;
    }
    return daemon_new(server, secure);
}
