/*
 * Requests to origins, on libcurl: each goes out at most once, exactly as given.
 *
 * Everything runs on the loop's thread, and no callback is made from inside one of these calls.
 */
#pragma once

#include "http/head.h"
#include "http/url.h"
#include "sys/loop.h"

#include <sys/types.h>

typedef struct Origins Origins;
typedef struct Transfer Transfer;

/* `listeners` are weir's own, which no transfer may reach. They must outlive the result. */
Origins *origins_new(Loop *loop, const GPtrArray *listeners, GError **error);

/* All transfers have ended or been aborted. */
void origins_free(Origins *origins);

/* Where to connect, and by which road. */
typedef struct {
    const Origin *origin;
    const char *extra_roots, *parent_proxy; /* or NULL */
    bool public_only;
    MonoTime deadline; /* for the response's head; no byte is sent after it */
} Destination;

/* Copied by origin_start(). */
typedef struct {
    Destination to;
    const char *method, *target;
    const Fields *fields;
    int64_t body_size;   /* -1 for no body at all */
    Span silence;        /* how long the response's body may stall */
    bool upload_extends; /* nothing depends on the deadline, so an upload may push it back */
} Outbound;

typedef enum {
    FAULT_NONE,
    FAULT_DNS,
    FAULT_CONNECTION,
    FAULT_FORBIDDEN,
    FAULT_LOOP,
    FAULT_CERTIFICATE,
    FAULT_TLS,
    FAULT_TIMEOUT,
    FAULT_INCOMPLETE,
    FAULT_PROTOCOL,
    FAULT_LOCAL, /* weir's own side failed, or gave up */
} Fault;

typedef struct {
    Fault fault;
    const char *detail;
    bool sent;        /* if false, provably no byte of the request left */
    int fd;           /* for origin_connect(): the connection, now the callee's; else -1 */
    const Head *head; /* as much of the response's as was read */
} TransferResult;

typedef struct {
    ssize_t (*read)(void *data, int64_t offset, void *buffer, size_t capacity);
    void (*head)(void *data, const Head *head);
    bool (*body)(void *data, Text piece, GError **error);
    /* Always last, and only here may the callee start or abort transfers. This one is gone. */
    void (*end)(void *data, const TransferResult *result);
} TransferEvents;

Transfer *origin_start(Origins *origins, const Outbound *outbound, const TransferEvents *events,
                       void *data);

/* Only connects, for a tunnel. Of the events, only `end` is used. */
Transfer *origin_connect(Origins *origins, const Destination *to, const TransferEvents *events,
                         void *data);

/* Ends it now, with a call of `end`: the one callback that is made from inside. */
void transfer_abort(Transfer *transfer, const char *reason);
