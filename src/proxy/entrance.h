/* The ways in: what a request's target means, and whether its sender may ask. No I/O. */
#pragma once

#include "config/config.h"
#include "net/client.h"
#include "proxy/answer.h"

typedef enum {
    WAY_PROXY,  /* an absolute URL, or a path after CONNECT */
    WAY_PREFIX, /* /https://host/path */
    WAY_NAME,   /* /api/path */
    WAY_LOCAL,  /* weir's own pages */
} Way;

typedef struct {
    const Config *config;
    const GPtrArray *listeners;
    const char *via;
    GString *scratch; /* holds the target of the name way */
} Porter;

typedef struct {
    Way way;
    Request request;  /* borrows from the Inbound and the scratch */
    const Api *api;   /* of the name way */
    const char *host; /* how the client names weir, or NULL */
    Text token_path;  /* "/~TOKEN" if it came that way, else empty */
    Span wait;        /* from Weir-Wait, or negative */
} Entrance;

/* NULL if the request may go on; otherwise its answer. */
Answer *entrance_open(const Porter *porter, const Inbound *inbound, Entrance *entrance);
Answer *entrance_check_connect(const Config *config, const Fields *fields);

/* How this client reaches weir, such as "http://localhost:9347". */
char *entrance_base(const Entrance *entrance, const GPtrArray *listeners);

/* Where a link in an answer should point, so that it leads through weir too. */
char *entrance_link(const char *base, const Api *api, const char *url);
