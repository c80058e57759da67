/* Finds who owns the state folder: a running proxy, or failing that this process. */
#pragma once

#include "admin/client.h"
#include "cli/options.h"

/* One of the two is set. */
typedef struct {
    ControlClient *proxy;
    Descriptor folder; /* claimed */
} Owner;

#define OWNER_NONE ((Owner){NULL, -1})

/*
 * Makes a call that is safe to repeat, and returns the proxy's reply. If no proxy runs it claims
 * the folder instead, and returns NULL with no error. Waits for one that is starting or draining.
 * `arguments` is borrowed.
 */
json_t *owner_call(Owner *owner, const char *state, const char *command, json_t *arguments,
                   GError **error);
void owner_clear(Owner *owner);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Owner, owner_clear)

/* Asks the running proxy, and fails with ERROR_UNREACHABLE if none runs. Takes over `arguments`. */
json_t *owner_ask(const Options *options, const char *command, json_t *arguments, GError **error);

/*
 * Has "hold", "release" or "purge" done by the running proxy, or else does it here, where nothing
 * can be sent meanwhile. Takes over `arguments`.
 */
json_t *owner_perform(const Options *options, const char *command, json_t *arguments,
                      GError **error);
