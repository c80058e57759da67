/*
 * The control socket: how commands reach a running proxy. Everything runs on the loop's thread.
 *
 * To add a command, write a ControlHandler and give it a line in the table of cli/instance.c.
 */
#pragma once

#include "base/json.h"
#include "proxy/proxy.h"
#include "sys/files.h"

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

/* Counts the call's connection as a session, for as long as it stays open. */
void control_attach(ControlCall *call);

/* The `owner` that control_new() was given. */
void *control_owner(const ControlCall *call);

/* `deserted` (or NULL) is called with `owner` when the last session ends, and must stop us. */
Control *control_new(Proxy *proxy, const ControlCommand *commands, LoopCall deserted, void *owner);

/* `folder` is the state folder, which the caller owns and keeps open. */
bool control_listen(Control *control, Descriptor folder, GError **error);

/* Takes over a connected socket as a session. */
void control_adopt(Control *control, Descriptor fd);

/* Takes no more connections, and no more calls on those it has. */
void control_stop(Control *control);

void control_free(Control *control);
