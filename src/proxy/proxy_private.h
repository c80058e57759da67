/* What the proxy shares with its workers. */
#pragma once

#include "proxy/proxy.h"
#include "proxy/watcher.h"

struct Proxy {
    /* Set before the workers start, and never changed. */
    Loop *loop;
    GPtrArray *listeners, *addresses;
    Authority *authority;
    Dispatch *dispatch;
    Poller *poller;

    /* A worker compares the pointer without the lock, and takes the lock to follow it. */
    GMutex config_lock;
    Config *config;

    /* For the loop's thread only. */
    GPtrArray *workers;
    LocalHandler local;
    Watcher *watcher;
    GQueue polling;  /* the exchanges that are held for a poll */
    GQueue passages; /* tunnels that are still connecting */
    GQueue tunnels;
    bool draining;
    Timer drain_check;
    MonoTime drain_until;
    LoopCall drained;
    void *drained_data;
};
