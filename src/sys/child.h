/* Runs another program as if it stood in this process's place. */
#pragma once

#include <glib.h>

/*
 * Searches PATH, passes on the signals that this process is sent, and returns the wait status. A
 * program that cannot be started is reported, and has the status that a shell would give it.
 */
int child_run(char **argv);

/* Dies of the signal that the child died of, or else returns the child's exit status. */
int child_imitate(int status);
