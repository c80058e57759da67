#include "cli/commands.h"

#include <stdio.h>

int command_fail(int status, const GError *error)
{
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);

    for (char **line = lines; *line; line++)
        if (**line)
            fprintf(stderr, "weir: %s\n", *line);
    return status;
}

int command_misused(const char *format, ...)
{
    const char *command = g_get_prgname();
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *mistake = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    fprintf(stderr, "weir: %s; see `%s --help`\n", mistake, command ? command : "weir");
    return EXIT_USAGE;
}

void command_print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_DIGITS);
    putchar('\n');
}
