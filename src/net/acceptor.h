/*
 * Accepts connections for one thread, and reads a CONNECT head where there is one.
 *
 * libmicrohttpd cannot give a socket back after CONNECT, so the acceptor peeks, and consumes
 * exactly the head. It sees only a connection's first request.
 */
#pragma once

#include "http/fields.h"
#include "http/url.h"
#include "net/rejection.h"
#include "sys/loop.h"

/* A client has this long for a request's head, a CONNECT or a TLS handshake. */
enum { HEAD_DEADLINE_SECONDS = 15 };

typedef struct Acceptor Acceptor;

/* Each callee owns the descriptor. */
typedef struct {
    /* Requests follow, for `target` if there was a CONNECT (else NULL). */
    void (*requests)(void *data, int fd, const Origin *target);
    void (*connect)(void *data, int fd, const Origin *target, const Fields *fields);
    void (*crowded)(void *data); /* descriptors are short: close what is idle */
    RejectionWriter reject;
} AcceptorEvents;

Acceptor *acceptor_new(Loop *loop, const GPtrArray *listeners, const AcceptorEvents *events,
                       void *data);
void acceptor_free(Acceptor *acceptor);

/* Grants a CONNECT, and reports `requests` once the client shows whether it speaks TLS. */
void acceptor_intercept(Acceptor *acceptor, int fd, const Origin *target);

/* Sends a last response without waiting, and closes. */
void acceptor_dismiss(int fd, const char *response);

#define CONNECT_GRANTED "HTTP/1.1 200 Connection established\r\n\r\n"
