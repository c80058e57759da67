/* The commands. Each takes the words from its own name on, and returns the exit status. */
#pragma once

#include "base/json.h"

enum {
    EXIT_FAILED = 1, /* the command could not do its job */
    EXIT_USAGE = 2,  /* a mistake on the command line or in the config */
};

int command_cancel(int argc, char **argv);
int command_check(int argc, char **argv);
int command_env(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_get(int argc, char **argv);
int command_hold(int argc, char **argv);
int command_is_stale(int argc, char **argv);
int command_log(int argc, char **argv);
int command_purge(int argc, char **argv);
int command_release(int argc, char **argv);
int command_reload(int argc, char **argv);
int command_run(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_status(int argc, char **argv);
int command_watch(int argc, char **argv);

/* Prints each line of the error after "weir: " on standard error, and returns `status`. */
int command_fail(int status, const GError *error);

/* Prints a mistake in the arguments and where to find help, and returns EXIT_USAGE. */
int command_misused(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints what --json asks for. */
void command_print_json(const json_t *value);
