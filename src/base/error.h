/* The error domain. A message names the cause and, where there is one, the remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define WEIR_ERROR (error_domain())

typedef enum {
    ERROR_INVALID,     /* bad input */
    ERROR_TOO_LARGE,   /* input past a stated limit */
    ERROR_SYSTEM,      /* the system refused */
    ERROR_NO_SPACE,    /* a full or read-only disk, which is not damage */
    ERROR_DAMAGED,     /* stored data fails its checks */
    ERROR_TOO_NEW,     /* stored by a later release, which is not damage either */
    ERROR_BUSY,        /* another process has it */
    ERROR_UNREACHABLE, /* a peer does not answer */
} ErrorCode;

GQuark error_domain(void);

/* Both return false, for `return error_set(...)`. */
bool error_set(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Appends errno's text, and takes the code from it. */
bool error_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
