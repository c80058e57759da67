/* What a client is to be told, in a form that can cross threads. */
#pragma once

#include "base/time.h"
#include "store/entry.h"

/* weir's own errors: status, Proxy-Status type (RFC 9209) and title. */
#define PROBLEMS(X)                                                                  \
    X(BAD_REQUEST, 400, "http_request_error", "Bad request")                         \
    X(UNAUTHORIZED, 401, "http_request_denied", "Token needed")                      \
    X(FORBIDDEN, 403, "http_request_denied", "Forbidden")                            \
    X(DESTINATION, 403, "destination_ip_prohibited", "Destination not allowed")      \
    X(NOT_FOUND, 404, "http_request_error", "Not found")                             \
    X(METHOD, 405, "http_request_error", "Method not allowed")                       \
    X(PROXY_TOKEN, 407, "http_request_denied", "Token needed")                       \
    X(POLL_CANCELLED, 410, "proxy_internal_response", "Poll cancelled")              \
    X(BODY_TOO_LARGE, 413, "http_request_error", "Request body too large")           \
    X(TARGET_TOO_LONG, 414, "http_request_error", "Request target too long")         \
    X(GATE_SHUT, 429, "http_request_denied", "The gate is shut")                     \
    X(HEAD_TOO_LARGE, 431, "http_request_error", "Request head too large")           \
    X(UNSUPPORTED, 501, "http_request_denied", "Not supported")                      \
    X(DNS, 502, "dns_error", "Origin not found")                                     \
    X(CONNECTION, 502, "connection_refused", "Origin not reached")                   \
    X(CERTIFICATE, 502, "tls_certificate_error", "Origin's certificate not trusted") \
    X(TLS, 502, "tls_protocol_error", "TLS with the origin failed")                  \
    X(INCOMPLETE, 502, "http_response_incomplete", "Incomplete answer")              \
    X(PROTOCOL, 502, "http_protocol_error", "Malformed answer")                      \
    X(UNAVAILABLE, 503, "proxy_internal_error", "weir cannot send")                  \
    X(OVERLOADED, 503, "connection_limit_reached", "weir is at a limit")             \
    X(CONNECT_TIMEOUT, 504, "connection_timeout", "Origin not reached in time")      \
    X(TIMEOUT, 504, "http_response_timeout", "Origin did not answer in time")        \
    X(NOT_CACHED, 504, "proxy_internal_response", "No copy")                         \
    X(POLL_LIMIT, 504, "proxy_internal_response", "Poll limit reached")              \
    X(LOOP, 508, "proxy_loop_detected", "Loop detected")

typedef enum {
    PROBLEM_NONE,
#define X(id, status, type, title) PROBLEM_##id,
    PROBLEMS(X)
#undef X
} Problem;

typedef enum {
    SOURCE_WEIR,   /* a page or a problem */
    SOURCE_CACHE,  /* a stored copy, fresh or not */
    SOURCE_ORIGIN, /* fetched for this request; its body may still be arriving */
} Source;

typedef struct {
    Source source;
    Entry *entry;
    Problem problem;
    bool is_whole;   /* the client's conditionals, range and codings are still to be applied */
    bool is_refusal; /* the origin's */
    int64_t length;  /* of a body that is still arriving, or -1 */
    Span age, ttl;   /* from the cache */
    const char *forwarded; /* why the origin was asked (RFC 9211's fwd), or NULL; static */
    int forwarded_status;  /* what it said, or 0 */
    bool collapsed;        /* the fetch was another request's */
    Fields extra;          /* added to the response */
} Answer;

/* An answer of weir's own, which clients must not cache. */
Answer *answer_page(int status, const char *content_type, Text body);

/* The detail names the cause and the remedy, and must hold no secret. */
Answer *answer_problem(Problem problem, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A stored copy, fresh or not. */
Answer *answer_from_cache(Entry *entry, Span age, Span ttl);

/* A problem's detail, for a log or another message. */
char *answer_detail(const Answer *answer);

Answer *answer_copy(const Answer *answer);
void answer_clear(Answer *answer);
void answer_free(Answer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answer, answer_free)
