#include "net/tunnel.h"

#include "net/acceptor.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BUFFER_SIZE = 32 * 1024, BUFFERS_PER_TURN = 16 };

/* One socket, and the bytes from it that the other has yet to take. */
typedef struct {
    int fd;
    LoopWatch *watch;
    bool ended;
    size_t start, end;
    char bytes[BUFFER_SIZE];
} Side;

typedef struct {
    GList link;
    GQueue *tunnels;
    Timer more;
    Side client, origin;
} Tunnel;

typedef enum { PUMP_WAITING, PUMP_MORE, PUMP_FAILED } Pump;

static void tunnel_close(Tunnel *tunnel)
{
    g_queue_unlink(tunnel->tunnels, &tunnel->link);
    timer_stop(&tunnel->more);
    g_clear_pointer(&tunnel->client.watch, loop_unwatch);
    g_clear_pointer(&tunnel->origin.watch, loop_unwatch);
    close(tunnel->client.fd);
    close(tunnel->origin.fd);
    g_free(tunnel);
}

static Pump pump_once(Side *from, const Side *to)
{
    ssize_t size;

    if (from->start < from->end) {
        size = send(to->fd, from->bytes + from->start, from->end - from->start, MSG_NOSIGNAL);
        from->start += (size_t)MAX(size, 0);
    } else {
        size = recv(from->fd, from->bytes, sizeof from->bytes, 0);
        from->start = 0;
        from->end = (size_t)MAX(size, 0);
        from->ended = size == 0;
        if (from->ended)
            shutdown(to->fd, SHUT_WR);
    }
    if (size < 0)
        return errno == EAGAIN ? PUMP_WAITING : PUMP_FAILED;
    return PUMP_MORE;
}

static Pump pump(Side *from, const Side *to)
{
    Pump result = PUMP_MORE;

    for (int i = 0; i < 2 * BUFFERS_PER_TURN && result == PUMP_MORE; i++)
        result = from->ended ? PUMP_WAITING : pump_once(from, to);
    return result;
}

static void pump_both(void *data)
{
    Tunnel *tunnel = data;
    Pump up = pump(&tunnel->client, &tunnel->origin);
    Pump down = pump(&tunnel->origin, &tunnel->client);

    if (up == PUMP_FAILED || down == PUMP_FAILED || (tunnel->client.ended && tunnel->origin.ended))
        tunnel_close(tunnel);
    else if (up == PUMP_MORE || down == PUMP_MORE)
        timer_soon(&tunnel->more);
}

static void on_ready(void *tunnel, uint32_t events G_GNUC_UNUSED)
{
    pump_both(tunnel);
}

static bool side_open(Side *side, int fd, Tunnel *tunnel)
{
    int on = 1;

    /* A tunnel may rightly be silent for ever, so only the kernel can tell that a peer has died. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    side->fd = fd;
    side->watch = loop_watch(tunnel->more.loop, fd, EPOLLIN | EPOLLOUT | EPOLLET, on_ready, tunnel);
    return side->watch != NULL;
}

void tunnel_open(Loop *loop, GQueue *tunnels, int client, int origin)
{
    Tunnel *tunnel = g_new0(Tunnel, 1);

    tunnel->link.data = tunnel;
    tunnel->tunnels = tunnels;
    tunnel->more = timer_new(loop, pump_both, tunnel);
    tunnel->origin.end = g_strlcpy(tunnel->origin.bytes, CONNECT_GRANTED, BUFFER_SIZE);
    g_queue_push_tail_link(tunnels, &tunnel->link);

    bool watched = side_open(&tunnel->client, client, tunnel);
    if (!side_open(&tunnel->origin, origin, tunnel) || !watched)
        tunnel_close(tunnel);
}

void tunnels_close(GQueue *tunnels)
{
    while (tunnels->head)
        tunnel_close(tunnels->head->data);
}
