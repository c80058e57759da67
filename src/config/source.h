/* All that a config is made from. Loading is pure, so the outside world is handed in. */
#pragma once

#include "base/text.h"

typedef struct ConfigSource ConfigSource;

struct ConfigSource {
    const char *path; /* as messages should name the file; NULL if there is none */
    Text text;
    char **overrides; /* SETTING=VALUE for the top level, or NULL */
    char **environment;
    bool outline; /* keys missing from the environment get stand-ins; never for sending */
    const char *working_folder;
    const char *default_state;
    GTimeZone *local_zone;

    GTimeZone *(*find_zone)(const char *name, GError **error);
    /* The text of a preset, and the path that messages should name. */
    GBytes *(*read_preset)(const ConfigSource *source, const char *name, char **path,
                           GError **error);
};
