/* A command's end of the control socket. Calls block. */
#pragma once

#include "base/json.h"
#include "base/time.h"
#include "sys/files.h"

typedef struct ControlClient ControlClient;

/* Fails with ERROR_UNREACHABLE if no proxy runs on that state folder. */
ControlClient *control_connect(const char *state, GError **error);

/* Takes over a connected socket. */
ControlClient *control_client_new(Descriptor fd);

/* Says that no more calls will come, and waits at most `patience` for the proxy to hang up. */
void control_leave(ControlClient *client, Span patience);
void control_disconnect(ControlClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ControlClient, control_disconnect)

/*
 * Takes over `arguments`, an object or NULL, and returns what the handler replied. Its refusal is
 * ERROR_INVALID, and a proxy that has gone is ERROR_UNREACHABLE.
 */
json_t *control_ask(ControlClient *client, const char *command, json_t *arguments, GError **error);
