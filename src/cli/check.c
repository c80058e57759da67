/* weir check: validates the config, and shows what it will do. */
#include "base/error.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "config/summary.h"

#include <stdio.h>
#include <unistd.h>

/* The parser opens no file, but the proxy would fail on this one. */
static bool check_files(const Config *config, GError **error)
{
    return !config->upstream_ca || access(config->upstream_ca, R_OK) == 0 ||
           error_set_errno(error, "upstream-ca: cannot read %s", config->upstream_ca);
}

int command_check(int argc, char **argv)
{
    gboolean quiet = false;
    const GOptionEntry own[] = {
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print only mistakes and warnings", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;

    if (!options_parse(&options, own, &argc, &argv))
        return EXIT_USAGE;
    if (argc > 1)
        return command_misused("give the file to check as -c FILE");

    g_autoptr(Config) config = options_load_config(&options, &error);
    if (!config || !check_files(config, &error))
        return command_fail(EXIT_USAGE, error);
    if (!quiet) {
        g_autofree char *summary = summary_of_config(config);

        printf("%s\n", summary);
        if (config->path)
            printf("%s is valid.\n", config->path);
        else
            puts("There is no config file.");
        fflush(stdout);
    }
    for (unsigned i = 0; i < config->warnings->len; i++)
        fprintf(stderr, "weir: warning: %s\n", (const char *)config->warnings->pdata[i]);
    return 0;
}
