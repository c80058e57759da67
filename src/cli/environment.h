/* The variables that send other programs through weir, and the files that they name. */
#pragma once

#include "cli/session.h"

typedef struct {
    const char *name;
    char *value;
} Variable;

/*
 * A list of Variable, for a proxy at `address` whose CA certificate is `authority`. Builds on the
 * inherited variables, and says on standard error what it had to take out of no_proxy.
 */
GPtrArray *environment_prepare(const Config *config, const char *address, const char *authority,
                               GError **error);

/* The same for the proxy of a session. */
GPtrArray *environment_of_session(const Config *config, Session *session, GError **error);
