/* Which request heads weir takes: those that every server on the way would read alike. */
#pragma once

#include "http/fields.h"

/* Refuses what libmicrohttpd 0.9.75 lets through. Sets `length` to the body's, or -1 if chunked. */
bool admission_check(const char *method, const Fields *fields, int64_t *length, GError **error);
