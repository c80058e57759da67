/* A line of progress on standard error, rewritten in place, and only if someone is looking. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    bool is_shown; /* standard error is a terminal that can do this */
    char text[80]; /* what is on it now */
} LiveLine;

LiveLine live_line_new(void);

/* The text is ASCII. It is cut to the terminal's width, since a wrapped line cannot be rewritten.
 */
void live_line_show(LiveLine *line, const char *format, ...) G_GNUC_PRINTF(2, 3);
void live_line_clear(LiveLine *line);
