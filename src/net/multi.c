#include "net/multi.h"

#include "base/error.h"

#include <sys/epoll.h>

enum { IDLE_CONNECTION_LIMIT = 128 };

struct Multi {
    Loop *loop;
    CURLM *handle;
    Timer timer;
    void (*done)(CURL *easy, CURLcode code);
};

typedef struct {
    Multi *multi;
    curl_socket_t fd;
    LoopWatch *watch;
} Socket;

static void act(Multi *multi, curl_socket_t fd, int events)
{
    CURLMsg *message;
    int count;

    curl_multi_socket_action(multi->handle, fd, events, &count);
    while ((message = curl_multi_info_read(multi->handle, &count)))
        if (message->msg == CURLMSG_DONE)
            multi->done(message->easy_handle, message->data.result);
}

static void on_ready(void *data, uint32_t events)
{
    const Socket *socket = data;

    act(socket->multi, socket->fd,
        (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
            (events & (EPOLLOUT | EPOLLERR) ? CURL_CSELECT_OUT : 0));
}

static void on_timer(void *multi)
{
    act(multi, CURL_SOCKET_TIMEOUT, 0);
}

static int set_socket(CURL *easy G_GNUC_UNUSED, curl_socket_t fd, int what, void *data,
                      void *assigned)
{
    uint32_t events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
    Multi *multi = data;
    Socket *socket = assigned;

    if (what == CURL_POLL_REMOVE) {
        if (socket)
            g_clear_pointer(&socket->watch, loop_unwatch);
        g_free(socket);
    } else if (!socket) {
        socket = g_new(Socket, 1);
        /* If the kernel refuses the watch, the transfer ends at its deadline. */
        *socket = (Socket){multi, fd, loop_watch(multi->loop, fd, events, on_ready, socket)};
        curl_multi_assign(multi->handle, fd, socket);
    } else if (socket->watch) {
        loop_rewatch(socket->watch, events);
    }
    return 0;
}

static int set_timer(CURLM *handle G_GNUC_UNUSED, long milliseconds, void *data)
{
    Multi *multi = data;

    if (milliseconds < 0)
        timer_stop(&multi->timer);
    else
        timer_after(&multi->timer, span_millis(milliseconds));
    return 0;
}

Multi *multi_new(Loop *loop, void (*done)(CURL *easy, CURLcode code), GError **error)
{
    CURLM *handle = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : NULL;

    if (!handle) {
        error_set(error, ERROR_SYSTEM, "cannot start libcurl");
        return NULL;
    }
    Multi *multi = g_new(Multi, 1);
    *multi = (Multi){loop, handle, timer_new(loop, on_timer, multi), done};
    curl_multi_setopt(handle, CURLMOPT_SOCKETFUNCTION, set_socket);
    curl_multi_setopt(handle, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(handle, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(handle, CURLMOPT_TIMERDATA, multi);
    curl_multi_setopt(handle, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTION_LIMIT);
    return multi;
}

void multi_free(Multi *multi)
{
    curl_multi_cleanup(multi->handle);
    timer_stop(&multi->timer);
    g_free(multi);
}

void multi_add(Multi *multi, CURL *easy)
{
    curl_multi_add_handle(multi->handle, easy);
    /* libcurl may not report a timer that falls in the same millisecond as the one before. */
    timer_soon(&multi->timer);
}

void multi_remove(Multi *multi, CURL *easy)
{
    curl_multi_remove_handle(multi->handle, easy);
}
