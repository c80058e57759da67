/* A whole, checked configuration. Never changed once loaded; a reload makes another. */
#pragma once

#include "policy/rulebook.h"

typedef struct {
    char *host;    /* a numeric address, without brackets */
    uint16_t port; /* 0 lets the kernel choose */
    bool loopback;
} Listen;

/* A string that is not set is NULL; no list is. */
typedef struct {
    char *path;          /* of the file, if there was one */
    char *fingerprint;   /* equal for configs that mean the same; shows no secret */
    GPtrArray *warnings; /* strings */

    GPtrArray *listen; /* Listen; at least one */
    char *state;       /* absolute; always set */
    int64_t memory, disk, max_object;
    char *token, *upstream_ca, *upstream_proxy, *database;
    GPtrArray *tunnels;
    bool clock_trusted, log_hits;
    GPtrArray *watches; /* absolute URLs, as strings, from all sections */
    Rulebook *rulebook;
} Config;

/* Counted atomically. */
Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

bool config_tunnels(const Config *config, const Origin *origin);
