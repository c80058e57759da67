#include "base/units.h"
#include "cli/commands.h"
#include "cli/owner.h"

#include <stdio.h>

int command_hold(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    Span span = SPAN_FOREVER;

    if (!options_parse(&options, NULL, &argc, &argv))
        return EXIT_USAGE;
    if (argc < 2)
        return command_misused("name the API or host to hold");

    g_autofree char *duration = g_strjoinv(" ", argv + 2); /* "5 min" needs no quotes */
    if (argc > 2 && strcmp(duration, "forever") != 0 && !units_parse_span(duration, &span, &error))
        return command_misused("%s", error->message);
    if (span.us == 0)
        return command_misused("a hold of 0 does nothing; `weir release` lifts one");

    json_t *arguments =
        json_pack("{s:o, s:I}", "gate", json_text(argv[1]), "microseconds", (json_int_t)span.us);
    g_autoptr(json_t) gate = owner_perform(&options, "hold", arguments, &error);
    if (!gate)
        return command_fail(EXIT_FAILED, error);
    if (span_is_forever(span))
        printf("holding %s until `weir release`\n", json_string_value(gate));
    else
        printf("holding %s for %s\n", json_string_value(gate), units_format_span(span).text);
    return 0;
}
