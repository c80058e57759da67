/* What an origin's answer does to the cache. */
#pragma once

#include "policy/condition.h"
#include "policy/forward.h"
#include "policy/freshness.h"

/*
 * Makes the copy of an answer whose hop-by-hop fields are gone, as its own client may see it. Adds
 * a missing Date. The caller sets `body` once it is whole.
 */
Copy storing_describe(const Lookup *lookup, const Forward *forward, const Evidence *answer,
                      Moment sent, Span delay);

/* The stored copy as a 304 with `fields` updates it (RFC 9111 3.2), dated anew. */
Copy storing_confirm(const Copy *stored, const Fields *fields, Moment sent, Span delay);

typedef enum {
    STORING_SKIP,    /* the cache stays as it is */
    STORING_KEEP,    /* store this copy */
    STORING_RECHECK, /* store `previous` again, with the times of `copy` */
} Storing;

/*
 * For a whole answer that is no refusal. `previous` is the copy that it would replace, or NULL.
 * Sets the copy's `rechecking_since`.
 */
Storing storing_decide(const Lookup *lookup, Copy *copy, const Copy *previous);

/* Whether clients with an equal key, other than the one whose request was sent, may have it. */
bool storing_may_share(const Copy *copy, const Lookup *other);

/* The fields that may be kept, or shown to other clients: no cookies, no rate-limit counts. */
Fields storing_fields(const Fields *fields);

/* The absolute URLs, as strings, whose copies the answer outdates (RFC 9111 4.4). */
GPtrArray *storing_invalidated(const Request *request, const Settings *settings, int status,
                               const Fields *fields);
