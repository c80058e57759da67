#include "sys/signals.h"

#include "base/error.h"
#include "sys/files.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct Signals {
    Descriptor fd;
    LoopWatch *watch;
    SignalCall call;
    void *data;
};

static void on_ready(void *data, uint32_t events G_GNUC_UNUSED)
{
    Signals *signals = data;
    struct signalfd_siginfo info;

    if (read(signals->fd, &info, sizeof(info)) == sizeof(info))
        signals->call((int)info.ssi_signo, signals->data);
}

Signals *signals_watch(Loop *loop, SignalCall call, void *data, GError **error)
{
    sigset_t handled;

    sigemptyset(&handled);
    sigaddset(&handled, SIGHUP);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);

    g_autoptr(Signals) signals = g_new(Signals, 1);
    *signals = (Signals){signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC), NULL, call, data};
    if (signals->fd >= 0)
        signals->watch = loop_watch(loop, signals->fd, EPOLLIN, on_ready, signals);
    if (!signals->watch) {
        error_set_errno(error, "cannot watch for signals");
        return NULL;
    }
    return g_steal_pointer(&signals);
}

void signals_free(Signals *signals)
{
    g_clear_pointer(&signals->watch, loop_unwatch);
    descriptor_close(signals->fd);
    g_free(signals);
}
