/* What `weir watch` does with an answer: skips it, prints it or hands it to a program. */
#pragma once

#include "cli/caller.h"

typedef struct {
    gboolean changes, json;
    char *command; /* or NULL */
    gint64 count;  /* of answers still wanted */
    const Settings *settings;

    Digest last_copy;    /* date and content of the last answer */
    Digest last_content; /* of the last one that was passed on */
    char *last_trouble;
} Printer;

void printer_clear(Printer *printer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Printer, printer_clear)

/* Fails if the output is gone or the command cannot be started. */
bool printer_take(Printer *printer, const Response *response, GError **error);

static inline bool printer_is_done(const Printer *printer)
{
    return printer->count == 0;
}
