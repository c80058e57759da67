#include "cli/options.h"

#include "cli/commands.h"

#include <string.h>

static const char *help_operands, *help_summary;

void options_describe(const char *operands, const char *summary)
{
    help_operands = operands;
    help_summary = summary;
}

/* GLib takes a "--" out only if no word after it looks like an option. */
static void remove_separator(int *argc, char **argv)
{
    for (int i = 1; i < *argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            memmove(&argv[i], &argv[i + 1], (size_t)(*argc - i) * sizeof(*argv));
            --*argc;
            return;
        }
    }
}

static bool parse(Options *options, const GOptionEntry *own, bool leading, int *argc, char ***argv)
{
    /* As file names, the values stay the bytes that were typed, whatever the locale. */
    const GOptionEntry common[] = {
        {"config", 'c', 0, G_OPTION_ARG_FILENAME, &options->file, "Read this config file", "FILE"},
        {"state", 0, 0, G_OPTION_ARG_FILENAME, &options->state,
         "The folder of the ledger, cache and CA", "DIR"},
        {"listen", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->listen,
         "Listen here; may be repeated", "ADDR:PORT"},
        {"set", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &options->overrides,
         "Override a top-level setting; may be repeated", "SETTING=VALUE"},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(help_operands);
    g_autoptr(GError) error = NULL;

    g_option_context_set_summary(context, help_summary);
    g_option_context_set_strict_posix(context, leading);
    if (own)
        g_option_context_add_main_entries(context, own, NULL);
    g_option_context_add_main_entries(context, common, NULL);
    if (!g_option_context_parse(context, argc, argv, &error)) {
        command_misused("%s", error->message);
        return false;
    }
    if (!leading || (*argc > 1 && strcmp((*argv)[1], "--") == 0))
        remove_separator(argc, *argv);
    return true;
}

bool options_parse(Options *options, const GOptionEntry *own, int *argc, char ***argv)
{
    return parse(options, own, false, argc, argv);
}

bool options_parse_leading(Options *options, int *argc, char ***argv)
{
    return parse(options, NULL, true, argc, argv);
}

bool options_parse_choice(Options *options, const char *all_help, int argc, char **argv,
                          const char **operand)
{
    gboolean all = false;
    const GOptionEntry own[] = {
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, all_help, NULL},
        G_OPTION_ENTRY_NULL,
    };

    if (!options_parse(options, own, &argc, &argv))
        return false;
    if (argc != (all ? 1 : 2)) {
        command_misused("give either one %s or --all", help_operands);
        return false;
    }
    *operand = all ? NULL : argv[1];
    return true;
}

void options_clear(Options *options)
{
    g_free(options->file);
    g_free(options->state);
    g_strfreev(options->listen);
    g_strfreev(options->overrides);
    *options = (Options){0};
}
