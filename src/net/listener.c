#include "net/listener.h"

#include "base/error.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
} SocketAddress;

static SocketAddress socket_address_of(const Address *address)
{
    SocketAddress result = {0};

    if (IN6_IS_ADDR_V4MAPPED(&address->ip)) {
        result.ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(address->port)};
        result.ipv4.sin_addr.s_addr = address->ip.s6_addr32[3];
    } else {
        result.ipv6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = htons(address->port), .sin6_addr = address->ip};
    }
    return result;
}

static char *name_of(const char *host, uint16_t port)
{
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static bool bind_and_listen(Listener *listener)
{
    SocketAddress bound = socket_address_of(&listener->address);
    socklen_t size = sizeof bound;
    int on = 1;

    listener->fd = socket(bound.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->fd < 0)
        return false;
    setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(listener->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    /* A connection then comes with its first bytes, which say whether it is a CONNECT. */
    setsockopt(listener->fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &on, sizeof on);
    /* Loopback is never congested, and an algorithm that paces its sends costs dearly there. */
    if (address_is_loopback(&listener->address))
        setsockopt(listener->fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    if (bound.any.sa_family == AF_INET6)
        setsockopt(listener->fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    if (bind(listener->fd, &bound.any, size) != 0 || listen(listener->fd, SOMAXCONN) != 0 ||
        getsockname(listener->fd, &bound.any, &size) != 0)
        return false;
    listener->address = address_of_socket(&bound.any);
    return true;
}

Listener *listener_open(const char *host, uint16_t port, GError **error)
{
    g_autoptr(Listener) listener = g_new0(Listener, 1);
    g_autofree char *wanted = name_of(host, port);

    listener->fd = -1;
    if (!address_parse(host, port, &listener->address)) {
        error_set(error, ERROR_INVALID, "cannot listen on %s: not a numeric address", wanted);
        return NULL;
    }
    if (!bind_and_listen(listener)) {
        if (errno == EADDRINUSE)
            error_set(error, ERROR_BUSY,
                      "cannot listen on %s: the address is in use; stop what listens there, or "
                      "choose another with --listen",
                      wanted);
        else
            error_set_errno(error, "cannot listen on %s", wanted);
        return NULL;
    }
    listener->name = name_of(host, listener->address.port);
    return g_steal_pointer(&listener);
}

void listener_stop(Listener *listener)
{
    shutdown(listener->fd, SHUT_RDWR);
}

void listener_free(Listener *listener)
{
    if (listener->fd >= 0)
        close(listener->fd);
    g_free(listener->name);
    g_free(listener);
}

bool listeners_include(const GPtrArray *listeners, const Address *address)
{
    for (guint i = 0; i < listeners->len; i++)
        if (address_reaches(address, &((const Listener *)listeners->pdata[i])->address))
            return true;
    return false;
}
