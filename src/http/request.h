/* A client's request, whichever way it came in. The body's bytes are kept elsewhere. */
#pragma once

#include "base/digest.h"
#include "http/fields.h"
#include "http/url.h"

typedef struct {
    const char *method;
    Url url;
    Fields fields; /* as the client sent them */
    int64_t body_size;
    Digest body; /* unkeyed, so never stored as it is; zero if there is no body */
} Request;

/* A request on a worker's stack borrows all its text. These own theirs. `fields` may be NULL. */
Request *request_copy(const Request *request);
Request *request_new(const char *method, const char *url, const Fields *fields, GError **error);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

static inline bool request_is(const Request *request, const char *method)
{
    return strcmp(request->method, method) == 0;
}

static inline bool request_is_read(const Request *request)
{
    return request_is(request, "GET") || request_is(request, "HEAD");
}

/* RFC 9110 9.2.1; an unknown method is unsafe. */
bool request_is_safe(const Request *request);
