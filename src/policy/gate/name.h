/* A gate as people name it in a command. */
#pragma once

#include "policy/rulebook.h"

typedef struct {
    const Rulebook *rulebook;
    const Api *api;
    Origin origin; /* one of the gate's */
} GateName;

/* An API's name, a host[:port] or a URL. */
bool gate_name_parse(const Rulebook *rulebook, const char *text, GateName *name, GError **error);

/* The API's name, or else the host. */
const char *gate_name_text(const GateName *name);

bool gate_name_covers(const GateName *name, const char *host, uint16_t port);
