/* The request that a command line describes, in the manner of curl. */
#pragma once

#include "config/config.h"
#include "http/request.h"

/* The values of -H, -d and -X. Starts all zero. */
typedef struct {
    char **headers, **data, *method;
} Asking;

void asking_clear(Asking *asking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Asking, asking_clear)

/* `operand` is a URL, or an API's name and a path. A field with no value is one not to send. */
Request *asking_request(const Asking *asking, const char *operand, const Config *config,
                        GError **error);

/* The data, joined by "&". "@FILE" and "@-" stand for a file and standard input, byte for byte. */
GBytes *asking_body(const Asking *asking, GError **error);
