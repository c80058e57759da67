/* The signals of a server, delivered as events of its loop. */
#pragma once

#include "sys/loop.h"

typedef struct Signals Signals;
typedef void (*SignalCall)(int number, void *data);

/*
 * Hands SIGHUP, SIGINT and SIGTERM to `call`. Ignores SIGPIPE and SIGXFSZ, so that a vanished peer
 * and a file size limit are errors like any other. Must come before the first thread is started.
 */
Signals *signals_watch(Loop *loop, SignalCall call, void *data, GError **error);
void signals_free(Signals *signals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Signals, signals_free)
