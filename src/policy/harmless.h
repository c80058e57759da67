/* The request fields that are known not to change what an API answers. docs/caching.md lists them.
 */
#pragma once

#include "http/fields.h"

/* Codings, conditionals and ranges are here because each client gets its own view of a copy. */
#define HARMLESS_FIELDS                                                                            \
    (FIELD_BIT(FIELD_ACCEPT_ENCODING) | FIELD_BIT(FIELD_CACHE_CONTROL) | FIELD_BIT(FIELD_PRAGMA) | \
     FIELD_BIT(FIELD_IF_MODIFIED_SINCE) | FIELD_BIT(FIELD_IF_NONE_MATCH) |                         \
     FIELD_BIT(FIELD_IF_RANGE) | FIELD_BIT(FIELD_RANGE) | FIELD_BIT(FIELD_MAX_FORWARDS) |          \
     FIELD_BIT(FIELD_SEC_FETCH_SITE) | FIELD_BIT(FIELD_USER_AGENT) | FIELD_BIT(FIELD_VIA) |        \
     FIELD_BIT(FIELD_CONNECTION))

bool harmless_name(FieldId id, Text name);

/* An Accept or Accept-Language that takes anything, and so says no more than its absence. */
bool harmless_wildcard(const Field *field);
