/* A request as it is typed on a command line. */
#pragma once

#include "http/request.h"
#include "policy/rulebook.h"

/*
 * `operand` is a URL, or an API's name and a path. `headers` (or NULL) are "Name: value" lines. No
 * error quotes either, as they may hold a key.
 */
Request *operand_request(const Rulebook *rulebook, const char *method, const char *operand,
                         const char *const *headers, GError **error);
