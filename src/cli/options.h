/* The options that every command takes, and the configuration that they lead to. */
#pragma once

#include "config/config.h"

/* Starts all zero. */
typedef struct {
    char *file;       /* -c */
    char *state;      /* --state */
    char **listen;    /* --listen */
    char **overrides; /* -o */
} Options;

/* What --help says of the command about to run. The strings are kept. */
void options_describe(const char *operands, const char *summary);

/*
 * Takes the common options and the command's `own` (or NULL) out of argv, whose first word is the
 * command's name, and answers --help. A "--" is removed too. On a mistake it prints the error.
 */
bool options_parse(Options *options, const GOptionEntry *own, int *argc, char ***argv);

/* The same, but the first word that is no option ends the options, as another program's follow. */
bool options_parse_leading(Options *options, int *argc, char ***argv);

/* For a command that takes either one operand or --all, which leaves `operand` NULL. */
bool options_parse_choice(Options *options, const char *all_help, int argc, char **argv,
                          const char **operand);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Finds and reads the file afresh. The error's message has a line for each mistake. */
Config *options_load_config(const Options *options, GError **error);

/* For commands that send nothing: a key or token that names an unset variable is no mistake. */
Config *options_load_outline(const Options *options, GError **error);

/* Only the state folder, whatever else is wrong with the file. */
char *options_find_state(const Options *options, GError **error);
