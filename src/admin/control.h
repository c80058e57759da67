/*
 * The control socket: how commands reach a running proxy. Everything runs on the loop's thread.
 *
 * To add a command, write a ControlHandler and give it a line in the table of cli/server.c.
 */
#pragma once

#include "base/json.h"
#include "proxy/proxy.h"

typedef struct Control Control;
typedef struct ControlCall ControlCall;

/*
 * Ends with one control_reply() or control_fail(), at once or on a later turn of the loop.
 * `arguments` is an object, which lasts until then.
 */
typedef void (*ControlHandler)(ControlCall *call, Proxy *proxy, json_t *arguments);

typedef struct {
    const char *name; /* NULL ends a table */
    ControlHandler handler;
} ControlCommand;

/* Takes over `result`. Both end the call, and are safe if its client has gone. */
void control_reply(ControlCall *call, json_t *result);
void control_fail(ControlCall *call, const char *format, ...) G_GNUC_PRINTF(2, 3);
