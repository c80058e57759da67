#include "cli/commands.h"
#include "cli/owner.h"

#include <stdio.h>

int command_reload(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;

    if (!options_parse(&options, NULL, &argc, &argv))
        return EXIT_USAGE;
    if (argc > 1)
        return command_misused("unexpected \"%s\"; the proxy rereads its own file", argv[1]);

    g_autoptr(json_t) result = owner_ask(&options, "reload", NULL, &error);
    if (!result)
        return command_fail(EXIT_FAILED, error);

    const json_t *warnings = json_object_get(result, "warnings");
    const char *file = json_get_text(result, "file");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        fprintf(stderr, "weir: %s\n", json_string_value(json_array_get(warnings, i)));
    printf("reloaded %s\n", file ? file : "the defaults; there is no config file");
    return 0;
}
