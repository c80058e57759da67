#include "cli/commands.h"
#include "cli/instance.h"
#include "sys/state.h"

int command_serve(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;

    if (!options_parse(&options, NULL, &argc, &argv))
        return EXIT_USAGE;
    if (argc > 1)
        return command_misused("unexpected \"%s\"; a config file goes after -c", argv[1]);

    g_autoptr(Config) config = options_load_config(&options, &error);
    if (!config)
        return command_fail(EXIT_USAGE, error);

    Descriptor folder = state_claim(config->state, &error);
    if (folder < 0 || !instance_run(&options, config, folder, -1, &error))
        return command_fail(EXIT_FAILED, error);
    return 0;
}
