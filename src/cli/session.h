/*
 * A command's use of a proxy: starts one if none runs, and keeps it running until closed.
 *
 * Overlapping sessions share a proxy. One that a session started exits after the last of them.
 */
#pragma once

#include "admin/client.h"
#include "cli/options.h"

typedef struct {
    char *address; /* to connect to: "127.0.0.1:9347" or "[::1]:9347" */
    ControlClient *control;
} Session;

/*
 * Forks, so call it before starting a thread or libcurl. `config` is what `options` led to, and
 * its token is the proxy's: a running proxy with another config is an error. `error` must
 * not be NULL.
 */
Session *session_open(const Options *options, Config *config, GError **error);

/* The same, but fails with ERROR_UNREACHABLE rather than start a proxy. */
Session *session_join(const Config *config, GError **error);

/*
 * The last session waits for its proxy to exit, unless a fetch in flight makes that slow. A session
 * also ends when its process dies.
 */
void session_close(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_close)

/* Where to reach a proxy that listens on `addresses`, an array of strings: loopback if it can. */
char *session_choose_address(const json_t *addresses);
