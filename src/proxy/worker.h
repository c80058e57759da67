/* A thread that reads requests and answers hits by itself. */
#pragma once

#include "net/acceptor.h"
#include "net/server.h"
#include "proxy/entrance.h"
#include "proxy/presenter.h"
#include "proxy/proxy_private.h"

#include <stdatomic.h>

typedef struct {
    Proxy *proxy;
    Loop *loop;
    GThread *thread;
    atomic_bool is_done; /* draining, and with no request left to answer */

    /* For its own thread only. */
    Config *config;
    Porter porter;
    Acceptor *acceptor;
    Server *server;
    Presenter *presenter;
    Timer drain_check;
} Worker;

/* For the proxy's thread. */
Worker *worker_start(Proxy *proxy, GError **error);
void worker_drain(Worker *worker);

/* Closes its connections and ends its thread. Calls can be posted to it until it is freed. */
void worker_stop(Worker *worker);
void worker_free(Worker *worker);

/* For its own thread: brings `config` and `porter` up to date with any reload. */
void worker_follow_config(Worker *worker);
