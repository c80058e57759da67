/* A CONNECT to a host in `tunnel`, from the client's asking until the tunnel stands. */
#pragma once

#include "proxy/proxy_private.h"

/* For any thread. Takes over `fd`. */
void passage_open(Proxy *proxy, int fd, const Origin *target);

/* For the proxy's thread: ends the passages and the tunnels. */
void passages_close(Proxy *proxy);
