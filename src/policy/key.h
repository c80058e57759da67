/* Which requests are the same request. On the path of every hit: allocates nothing. */
#pragma once

#include "http/request.h"
#include "policy/rulebook.h"

typedef struct {
    Digest url;         /* as sent upstream; for a POST that is cached, with its body */
    Digest credentials; /* the client's and the configured ones */
    Digest headers;     /* all of them, bar the harmless and the ignored */
} Key;

Key key_of(const DigestKey *secret, const Request *request, const Route *route);

/* The URL alone, as a GET's key has it: for invalidation and for `per url` limits. */
Digest key_of_url(const DigestKey *secret, const Url *url, const Route *route);

/* Whether an answer's Vary names a field that counts and, if `by_headers`, is not in that digest.
 */
bool key_misses_varying(const Fields *response, const Settings *settings, bool by_headers);

/* A request's values of the fields that an answer's Vary names (RFC 9111 4.1). */
Digest key_of_varying(const DigestKey *secret, const Request *request, const Route *route,
                      const Fields *response);

/* Whether the answer to this request may come from the cache or go into it. */
bool key_is_cacheable(const Request *request, const Settings *settings);
