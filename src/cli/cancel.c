#include "cli/commands.h"
#include "cli/owner.h"

#include <stdio.h>

int command_cancel(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    const char *which = NULL;

    if (!options_parse_choice(&options, "Cancel every poll", argc, argv, &which))
        return EXIT_USAGE;

    g_autoptr(json_t) cancelled =
        owner_ask(&options, "cancel", json_pack("{s:o}", "which", json_text(which)), &error);
    if (!cancelled)
        return command_fail(EXIT_FAILED, error);

    long long count = json_integer_value(cancelled);
    if (count == 0 && which) {
        fputs("weir: no such poll is under way; `weir status` lists them\n", stderr);
        return EXIT_FAILED;
    }
    printf("cancelled %lld %s\n", count, count == 1 ? "poll" : "polls");
    return 0;
}
