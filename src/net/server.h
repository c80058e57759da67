/* Serves HTTP and intercepted HTTPS on connections handed to it, from one thread's loop. */
#pragma once

#include "net/authority.h"
#include "net/client.h"
#include "sys/loop.h"

typedef struct Server Server;

/* A thread has at most one. */
Server *server_new(Loop *loop, const ClientEvents *events, void *data);

/* Closes every connection. */
void server_free(Server *server);

/* Takes over `fd`, and `leaf` if the connection is to be TLS. Both pointers may be NULL. */
void server_add(Server *server, int fd, const Origin *connected, Leaf *leaf);

/* Closes the connections that are idle or dawdling. */
void server_shed(Server *server);

/* Whether any request is being read or answered. */
bool server_is_busy(const Server *server);
