#include "cli/commands.h"
#include "cli/owner.h"

#include <stdio.h>

int command_release(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    const char *which = NULL;

    if (!options_parse_choice(&options, "Release every gate", argc, argv, &which))
        return EXIT_USAGE;

    json_t *arguments = json_pack("{s:o}", "gate", json_text(which));
    g_autoptr(json_t) gate = owner_perform(&options, "release", arguments, &error);
    if (!gate)
        return command_fail(EXIT_FAILED, error);
    printf("released %s\n", which ? json_string_value(gate) : "every gate");
    return 0;
}
