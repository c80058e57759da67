/* The syntax of a config file: section headings, `name = value` lines, comments and quotes. */
#pragma once

#include "base/pool.h"
#include "base/text.h"
#include "config/report.h"

enum { CONFIG_MAX_SIZE = 1 << 20, CONFIG_MAX_LINE = 16384 };

/* `name = value`, or the heading `[name value]`. */
typedef struct {
    bool is_heading;
    const char *name;  /* lower case, with "-" for "_"; empty in a heading that is malformed */
    const char *value; /* without its comment and outer quotes */
    Place name_at, value_at;
} Line;

/* A Line for each that is well formed. No note quotes the text, which may hold a key. */
GPtrArray *lines_read(const char *file, Text text, Pool *pool, Report *report);

/* The NAME=VALUE of an option, which has no comments or quotes. NULL if it has no "=". */
Line *lines_read_option(const char *option, const char *text, Pool *pool, Report *report);

/* Fills in each ${NAME}. One that is not set gets `stand_in`, or else fails at `fault`. */
char *lines_expand(const char *value, char **environment, const char *stand_in, size_t *fault,
                   GError **error);
