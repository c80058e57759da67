/* A listening TCP socket. */
#pragma once

#include "net/address.h"

#include <glib.h>

typedef struct {
    int fd;
    Address address; /* with the port that it really has */
    char *name;      /* "127.0.0.1:9347" or "[::1]:9347" */
} Listener;

Listener *listener_open(const char *host, uint16_t port, GError **error);

/* Refuses connections from now on. The descriptor stays valid for threads that still watch it. */
void listener_stop(Listener *listener);
void listener_free(Listener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listener, listener_free)

/* Whether connecting to `address` would arrive at one of `listeners`. */
bool listeners_include(const GPtrArray *listeners, const Address *address);
