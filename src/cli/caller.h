/* A command's own requests, made through the proxy that it starts or shares. */
#pragma once

#include "cli/session.h"
#include "http/head.h"
#include "http/request.h"

typedef struct Caller Caller;

/* From here on SIGINT, SIGTERM and SIGHUP only interrupt calls and pauses. */
Caller *caller_open(const Options *options, Config *config, GError **error);

/* After the proxy has gone: joins its successor, whose config may be new, or starts one. */
bool caller_reopen(Caller *caller, GError **error);

/* It lasts until caller_reopen(). */
const Config *caller_config(const Caller *caller);

/* Returns `status`, or dies of the signal that came. */
int caller_close(Caller *caller, int status);

bool caller_is_interrupted(void);
void caller_pause(Span pause);

typedef struct {
    const Request *request; /* for the origin, */
    GBytes *body;
    const char *method, *path; /* or else for weir itself */

    Span wait;
    const char *cache_control; /* or NULL */
    bool outlasts_signals;

    void (*waiting)(void *data); /* optional: called ten times a second until the head comes */
    /* Optional: takes the body of any answer but weir's own. False stops the call. */
    bool (*write)(Text piece, void *data);
    void *data;
} Call;

/* Starts all zero. */
typedef struct {
    Head head;
    GString *body; /* what `write` did not take */
} Response;

void response_clear(Response *response);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Response, response_clear)

/* Fails with ERROR_UNREACHABLE if the proxy does not answer. */
bool caller_call(Caller *caller, const Call *call, Response *response, GError **error);

/* Whether it is weir's own error rather than the origin's answer, and what that says. */
bool response_is_problem(const Response *response);
char *response_detail(const Response *response);

/* The path of the poll that weir's 202 points to, or NULL. */
const char *response_poll(const Response *response);

/* Whether it came from the cache, and then for how many more whole seconds it is fresh. */
bool response_is_hit(const Response *response, Span *ttl);
