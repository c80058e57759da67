#include "cli/commands.h"
#include "cli/owner.h"

#include <stdio.h>

int command_purge(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    const char *which = NULL;

    if (!options_parse_choice(&options, "Forget every copy", argc, argv, &which))
        return EXIT_USAGE;

    json_t *arguments = json_pack("{s:o}", "what", json_text(which));
    g_autoptr(json_t) purged = owner_perform(&options, "purge", arguments, &error);
    if (!purged)
        return command_fail(EXIT_FAILED, error);

    long long count = json_integer_value(purged);
    printf("purged %lld %s\n", count, count == 1 ? "copy" : "copies");
    return 0;
}
