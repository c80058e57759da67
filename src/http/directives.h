/* Cache-Control (RFC 9111 5.2, RFC 5861), of a request or of a response. */
#pragma once

#include "base/time.h"
#include "http/fields.h"

/* A directive with a number of seconds. */
typedef struct {
    bool given;
    Span span; /* 0 if it is not given, or not valid; the least, if it is given twice */
} Delta;

/* no-cache and private count in full even if they list fields, as the RFC allows. */
typedef struct {
    bool no_cache, no_store, no_transform, only_if_cached;
    bool is_private, is_public, must_revalidate, proxy_revalidate, must_understand;
    Delta max_age, s_maxage, min_fresh, stale_while_revalidate, stale_if_error;
    Delta max_stale; /* for ever, if it has no value */
} Directives;

/* "Pragma: no-cache" stands in for a missing Cache-Control. Allocates nothing. */
Directives directives_of(const Fields *fields);

/* The Age field's value (RFC 9111 5.1); 0 if there is no valid one. */
Span directives_age(const Fields *response);
