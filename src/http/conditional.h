/* A request's conditionals, judged against a stored response (RFC 9110 13, RFC 9111 4.3.2). */
#pragma once

#include "base/time.h"
#include "http/fields.h"

/* Whether If-None-Match or If-Modified-Since shows that the client has this response already. */
bool conditional_is_unmodified(const Fields *request, const Fields *response, WallTime now);

/* Whether If-Range is absent, or names exactly this response. */
bool conditional_allows_range(const Fields *request, const Fields *response, WallTime now);

bool conditional_is_weak(const char *etag);
