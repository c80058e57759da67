#include "net/acceptor.h"

#include "http/connect.h"
#include "net/listener.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CONNECTION_LIMIT = 50000, TLS_HANDSHAKE_RECORD = 0x16 };

typedef struct {
    Acceptor *acceptor;
    int fd;
    LoopWatch *watch; /* NULL while resting */
} Door;

struct Acceptor {
    Loop *loop;
    const AcceptorEvents *events;
    void *data;
    GPtrArray *doors;
    Timer rest;
    GQueue newcomers;
    int fd_limit;
};

/* A connection that has yet to show what it wants. */
typedef struct {
    GList link;
    Acceptor *acceptor;
    int fd;
    bool granted; /* its CONNECT to `target` */
    Origin target;
    LoopWatch *watch;
    Timer deadline;
} Newcomer;

void acceptor_dismiss(int fd, const char *response)
{
    char unread[CONNECT_HEAD_LIMIT];

    /* Closing with unread bytes resets the connection, and the client may lose the response. */
    for (int i = 0; i < 8 && recv(fd, unread, sizeof unread, 0) > 0; i++)
        continue;
    send(fd, response, strlen(response), MSG_NOSIGNAL);
    close(fd);
}

static void reject(Acceptor *acceptor, int fd, Rejection rejection, const char *detail)
{
    g_autofree char *response = acceptor->events->reject(rejection, detail);

    acceptor_dismiss(fd, response);
}

static void take_connect(Acceptor *acceptor, int fd, char *bytes, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_auto(Fields) fields = {0};
    Origin target;

    if (size == 0)
        reject(acceptor, fd, REJECT_HEAD, "the head of a CONNECT may have 8 KiB at most");
    else if (recv(fd, bytes, size, 0) != (ssize_t)size)
        close(fd);
    else if (!connect_parse((Text){bytes, size}, &target, &fields, &error))
        reject(acceptor, fd, REJECT_MALFORMED, error->message);
    else
        acceptor->events->connect(acceptor->data, fd, &target, &fields);
}

typedef enum { OPENING_UNCLEAR, OPENING_CLOSED, OPENING_CONNECT, OPENING_OTHER } OpeningKind;

typedef struct {
    OpeningKind kind;
    size_t head_size; /* of a CONNECT; 0 if it is too large */
    char bytes[CONNECT_HEAD_LIMIT];
} Opening;

static OpeningKind classify(int fd, bool granted, Opening *opening)
{
    static const char method[] = "CONNECT ";
    ssize_t size = recv(fd, opening->bytes, sizeof opening->bytes, MSG_PEEK);

    if (size <= 0)
        return size < 0 && errno == EAGAIN ? OPENING_UNCLEAR : OPENING_CLOSED;
    if (granted || memcmp(opening->bytes, method, MIN((size_t)size, sizeof method - 1)) != 0)
        return OPENING_OTHER;
    opening->head_size = connect_head_size((Text){opening->bytes, (size_t)size});
    return opening->head_size || size == sizeof opening->bytes ? OPENING_CONNECT : OPENING_UNCLEAR;
}

static void hand_on(Acceptor *acceptor, int fd, Origin *granted, Opening *opening)
{
    if (opening->kind == OPENING_CONNECT) {
        take_connect(acceptor, fd, opening->bytes, opening->head_size);
    } else if (opening->kind == OPENING_OTHER) {
        if (granted) /* some clients use CONNECT for plain http too */
            granted->https = opening->bytes[0] == TLS_HANDSHAKE_RECORD;
        acceptor->events->requests(acceptor->data, fd, granted);
    } else {
        close(fd);
    }
}

static void newcomer_detach(Newcomer *newcomer)
{
    g_queue_unlink(&newcomer->acceptor->newcomers, &newcomer->link);
    g_clear_pointer(&newcomer->watch, loop_unwatch);
    timer_stop(&newcomer->deadline);
}

static void newcomer_drop(void *data)
{
    g_autofree Newcomer *newcomer = data;

    newcomer_detach(newcomer);
    close(newcomer->fd);
}

static void on_newcomer_ready(void *data, uint32_t events)
{
    Newcomer *newcomer = data;
    Opening opening;

    opening.kind = classify(newcomer->fd, newcomer->granted, &opening);
    if (opening.kind == OPENING_UNCLEAR && !(events & EPOLLRDHUP))
        return;
    newcomer_detach(newcomer);
    hand_on(newcomer->acceptor, newcomer->fd, newcomer->granted ? &newcomer->target : NULL,
            &opening);
    g_free(newcomer);
}

static void await_opening(Acceptor *acceptor, int fd, const Origin *granted)
{
    Newcomer *newcomer = g_new(Newcomer, 1);

    *newcomer = (Newcomer){.link.data = newcomer, .acceptor = acceptor, .fd = fd};
    newcomer->granted = granted != NULL;
    if (granted)
        newcomer->target = *granted;
    newcomer->deadline = timer_new(acceptor->loop, newcomer_drop, newcomer);
    timer_after(&newcomer->deadline, span_seconds(HEAD_DEADLINE_SECONDS));
    g_queue_push_tail_link(&acceptor->newcomers, &newcomer->link);
    /* Edge-triggered, since peeking leaves the socket readable. */
    newcomer->watch =
        loop_watch(acceptor->loop, fd, EPOLLIN | EPOLLRDHUP | EPOLLET, on_newcomer_ready, newcomer);
    if (!newcomer->watch)
        newcomer_drop(newcomer);
}

void acceptor_intercept(Acceptor *acceptor, int fd, const Origin *target)
{
    send(fd, CONNECT_GRANTED, strlen(CONNECT_GRANTED), MSG_NOSIGNAL);
    await_opening(acceptor, fd, target);
}

static void make_room(Acceptor *acceptor)
{
    if (acceptor->newcomers.head)
        newcomer_drop(acceptor->newcomers.head->data);
    acceptor->events->crowded(acceptor->data);
}

static void close_doors(Acceptor *acceptor)
{
    for (guint i = 0; i < acceptor->doors->len; i++)
        g_clear_pointer(&((Door *)acceptor->doors->pdata[i])->watch, loop_unwatch);
}

static void on_knock(void *data, uint32_t events G_GNUC_UNUSED)
{
    Door *door = data;
    Acceptor *acceptor = door->acceptor;
    int fd = accept4(door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    Opening opening;

    if (fd < 0) {
        if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)
            return;
        /* The listener stays ready, and would keep the loop spinning. */
        close_doors(acceptor);
        timer_after(&acceptor->rest, span_millis(100));
        if (errno != EINVAL)
            make_room(acceptor);
        return;
    }
    /* The kernel gives the lowest free descriptor, so its number says how many are in use. */
    if (fd >= acceptor->fd_limit) {
        reject(acceptor, fd, REJECT_CROWDED,
               "there are too many connections; close some, or raise the limit on open files");
        make_room(acceptor);
        return;
    }
    opening.kind = classify(fd, false, &opening);
    if (opening.kind == OPENING_UNCLEAR)
        await_opening(acceptor, fd, NULL);
    else
        hand_on(acceptor, fd, NULL, &opening);
}

static void open_doors(void *data)
{
    Acceptor *acceptor = data;

    for (guint i = 0; i < acceptor->doors->len; i++) {
        Door *door = acceptor->doors->pdata[i];
        door->watch =
            loop_watch(acceptor->loop, door->fd, EPOLLIN | EPOLLEXCLUSIVE, on_knock, door);
    }
}

/* Clients may not take the descriptors that the ledger, the cache and origins will need. */
static int descriptors_for_clients(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return (int)MIN(limit.rlim_cur - limit.rlim_cur / 5, CONNECTION_LIMIT);
}

Acceptor *acceptor_new(Loop *loop, const GPtrArray *listeners, const AcceptorEvents *events,
                       void *data)
{
    Acceptor *acceptor = g_new(Acceptor, 1);

    *acceptor = (Acceptor){.loop = loop,
                           .events = events,
                           .data = data,
                           .doors = g_ptr_array_new_with_free_func(g_free),
                           .rest = timer_new(loop, open_doors, acceptor),
                           .fd_limit = descriptors_for_clients()};
    for (guint i = 0; i < listeners->len; i++) {
        Door door = {acceptor, ((const Listener *)listeners->pdata[i])->fd, NULL};
        g_ptr_array_add(acceptor->doors, g_memdup2(&door, sizeof door));
    }
    open_doors(acceptor);
    return acceptor;
}

void acceptor_free(Acceptor *acceptor)
{
    while (acceptor->newcomers.head)
        newcomer_drop(acceptor->newcomers.head->data);
    close_doors(acceptor);
    timer_stop(&acceptor->rest);
    g_ptr_array_unref(acceptor->doors);
    g_free(acceptor);
}
