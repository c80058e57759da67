/*
 * What passes over the control socket: a line of JSON each way for each call.
 *
 *   {"version": 1, "command": "purge", "arguments": {...}}
 *   {"result": ...}  or  {"error": "the cause and the remedy"}
 */
#pragma once

#include "base/json.h"

#include <stdbool.h>

#define CONTROL_SOCKET "control.sock"

enum { CONTROL_VERSION = 1, CONTROL_MAX_REQUEST = 256 * 1024 };

/* Takes over `message`, and appends it as a line. */
void message_append(GString *output, json_t *message);

/* Takes the first line off `input`. False if it has no whole line; NULL if the line is no JSON. */
bool message_take(GString *input, json_t **message);

/* Reads once from `fd` onto the end of `input`, and returns what read() did. */
ssize_t message_receive(int fd, GString *input);

/* Sends once from the front of `output`, and returns what send() did. */
ssize_t message_send(int fd, GString *output);
