/* A whole, checked configuration. Never changed once loaded; a reload makes another. */
#pragma once

#include "config/source.h"
#include "policy/rulebook.h"

typedef struct Draft Draft;

typedef struct {
    char *host;    /* a numeric address, without brackets */
    uint16_t port; /* 0 lets the kernel choose */
    bool loopback;
} Listen;

/* A string that is not set is NULL; no list is. */
typedef struct {
    char *path;          /* of the file, if there was one */
    char *fingerprint;   /* equal if all but listen and state mean the same; shows no secret */
    GPtrArray *warnings; /* strings */

    GPtrArray *listen; /* Listen; at least one */
    char *state;       /* absolute; always set */
    int64_t memory, disk, max_object;
    char *token, *upstream_ca, *upstream_proxy, *database;
    GPtrArray *tunnels; /* HostPattern */
    bool clock_trusted, log_hits;
    GPtrArray *watches; /* absolute URLs, as strings, from all sections */
    Rulebook *rulebook;
    const Draft *draft; /* as it was written: see config/draft.h */
} Config;

/* The error's message has a line for each mistake, and shows no secret. */
Config *config_parse(const ConfigSource *source, GError **error);

/* The state folder alone, which can be found though other settings are wrong or lack their keys. */
char *config_parse_state(const ConfigSource *source, GError **error);

/* Counted atomically. */
Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

bool config_tunnels(const Config *config, const Origin *origin);
