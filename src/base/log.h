/* The log: one line for each event, on standard error, from any thread. */
#pragma once

#include <glib.h>

/* Control characters are escaped, so that no input can forge a line. Callers redact URLs. */
void log_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
