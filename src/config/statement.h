/* Turns one line into a value of its section, or into a note that says what is wrong with it. */
#pragma once

#include "config/draft.h"

typedef struct {
    const ConfigSource *source;
    const char *folder; /* of the file that the line is from */
    Pool *pool;
    Report *report;
} Context;

void statement_read(const Context *context, Section *section, const Line *line);

/* Adds a line of a setting that is known to be allowed there. */
void statement_add(const Context *context, Section *section, const Setting *setting,
                   const Line *line);

/* The value as it may be shown: never a secret, nor what came from the environment. */
char *statement_show(const Statement *statement, const Settings *settings);
