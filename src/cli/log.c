#include "admin/status.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/table.h"

#include <stdio.h>

enum { DEFAULT_LINES = 50 };

static void add_send(Table *table, const JournalLine *line)
{
    if (line->status != 0) {
        table_add(table, "%d", line->status);
        table_add(table, "%s", units_format_span(line->span).text);
    } else {
        table_add(table, "%s", line->outcome);
        table_add(table, "-");
    }
    table_add(table, "%s", line->text);
}

static void add_event(Table *table, const JournalLine *line)
{
    bool is_hold = line->kind == JOURNAL_HOLD;

    table_add(table, is_hold ? "hold" : line->kind == JOURNAL_RELEASE ? "release" : "damage");
    table_add(table, "%s", is_hold ? units_format_span(line->span).text : "-");
    table_add(table, "%s%s%s", *line->host ? line->host : "every gate", *line->text ? ": " : "",
              line->text);
}

static void print_journal(const GPtrArray *lines)
{
    g_autoptr(Table) table = table_new((const char *[]){"TIME", "RESULT", "SPAN", "WHAT", NULL});

    for (unsigned i = 0; i < lines->len; i++) {
        const JournalLine *line = lines->pdata[i];
        g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(line->time.us / G_USEC_PER_SEC);
        g_autofree char *stamp = time ? g_date_time_format(time, "%F %T") : g_strdup("?");

        table_add(table, "%s.%03d", stamp, (int)(line->time.us % G_USEC_PER_SEC / 1000));
        (line->kind == JOURNAL_SEND ? add_send : add_event)(table, line);
    }
    if (lines->len > 0)
        table_print(table);
    else
        puts("Nothing is on record.");
}

int command_log(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    gboolean as_json = false;
    int limit = DEFAULT_LINES;
    const GOptionEntry own[] = {
        {"lines", 'n', 0, G_OPTION_ARG_INT, &limit, "Show the last N lines (50)", "N"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };

    if (!options_parse(&options, own, &argc, &argv))
        return EXIT_USAGE;
    if (argc > 2)
        return command_misused("name at most one API or host");
    if (limit < 1)
        return command_misused("the number of lines must be 1 or more");

    g_autoptr(Config) config = options_load_outline(&options, &error);
    if (!config)
        return command_fail(EXIT_USAGE, error);

    g_autoptr(GPtrArray) lines =
        keeper_read_journal(config->state, config->database, config->rulebook,
                            argc > 1 ? argv[1] : NULL, (unsigned)limit, &error);
    if (!lines)
        return command_fail(EXIT_FAILED, error);
    if (as_json) {
        g_autoptr(json_t) list = status_of_journal(lines);
        command_print_json(list);
    } else {
        print_journal(lines);
    }
    return 0;
}
