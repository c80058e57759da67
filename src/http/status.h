/* What RFC 9110 section 15 tells a cache about status codes. */
#pragma once

#include <stdbool.h>

/* It may be stored, and given a lifetime, without the origin's saying so. */
bool status_is_cacheable_by_default(int status);

/* Its rules for caching are known, as must-understand demands (RFC 9111 5.2.2.3). */
bool status_is_understood(int status);

/* It answers a range or a condition, and says nothing to a request without them. */
bool status_is_partial(int status);
