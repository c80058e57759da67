/* Life as a background process: under a service manager, or detached from a command. */
#pragma once

#include "sys/files.h"

/* Sends a state such as "READY=1" to the service manager, if there is one: see sd_notify(3). */
void service_notify(const char *state);

/*
 * Forks a process that is no child of the caller's, in a session of its own. Of the caller's
 * descriptors it has only the two in `kept`; its output goes to the end of the file `log`.
 * Returns 0 in that process, a positive number in the caller, and -1 on failure.
 */
int service_detach(const Descriptor kept[2], const char *log, GError **error);
