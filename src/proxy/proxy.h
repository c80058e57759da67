/* The running proxy: its listeners, workers, gates and cache. For the thread that runs the loop. */
#pragma once

#include "net/authority.h"
#include "proxy/poller.h"

typedef struct Proxy Proxy;

/*
 * Answers a request for "/" or for something under "/_weir/", which has passed the token and
 * browser guards. `request->url` has the path and query, less any token. Runs on the loop's thread.
 */
typedef Answer *(*LocalHandler)(Proxy *proxy, const Request *request);

/* The caller owns the state folder, and has blocked the signals that it handles. */
Proxy *proxy_open(Loop *loop, Config *config, LocalHandler local, GError **error);

/* Changes nothing, and says why, if the new config differs in what only a restart can change. */
bool proxy_reload(Proxy *proxy, Config *config, GError **error);

/*
 * Stops listening, turns away the requests still at a gate, and calls `done` once the fetches in
 * flight are stored and their clients answered, or have had a fair time.
 */
void proxy_drain(Proxy *proxy, LoopCall done, void *data);
void proxy_free(Proxy *proxy);

/* "127.0.0.1:9347" or "[::1]:9347" for each listener, with the port it really has. */
const GPtrArray *proxy_addresses(const Proxy *proxy);
Dispatch *proxy_dispatch(const Proxy *proxy);
Poller *proxy_poller(const Proxy *proxy);
Authority *proxy_authority(const Proxy *proxy);
