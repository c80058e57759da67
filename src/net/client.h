/* One client's connection, and the steps of each request on it. For the thread that serves it. */
#pragma once

#include "http/fields.h"
#include "http/url.h"
#include "net/rejection.h"
#include "net/reply.h"

enum {
    TARGET_LIMIT = 16 * 1024,
    QUERY_ARGUMENT_LIMIT = 256,
    REQUEST_FIELD_LIMIT = 128,
};

typedef struct Client Client;

/* A request's head, borrowed for the length of the call. */
typedef struct {
    const char *method;
    const char *target; /* exactly as sent */
    Fields fields;
    int64_t length;          /* of the body, or -1 if it is chunked */
    const Origin *connected; /* the target of the CONNECT that came before, or NULL */
} Inbound;

typedef struct {
    /* Either replies, or returns an exchange for the other three to get. */
    void *(*head)(void *data, Client *client, const Inbound *inbound);
    void (*body)(void *exchange, Text piece);
    /* The request is whole. Either replies or suspends. */
    void (*whole)(void *exchange);
    /* The reply has been sent, or the client has gone. It must not be used again. */
    void (*over)(void *exchange);
    RejectionWriter reject;
} ClientEvents;

/* Takes a reference. Resumes a suspended client. Closes afterwards if a body is left unread. */
void client_reply(Client *client, Reply *reply);

/* In the middle of a request's body, when no usual reply can be sent: sends this, and closes. */
void client_abort(Client *client, const char *response);

/* A suspended client that hangs up is still noticed. False if it is already being closed. */
bool client_suspend(Client *client);
void client_resume(Client *client);

bool client_uses_tls(const Client *client);
