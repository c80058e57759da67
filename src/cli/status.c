#include "admin/status.h"

#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/owner.h"
#include "cli/table.h"

#include <stdio.h>

enum { EXIT_NOT_RUNNING = 3 }; /* as for an init script, or systemctl status */

/* Whole seconds are enough for all but the shortest spans. */
static UnitsText span_at(const json_t *object, const char *name)
{
    const json_t *seconds = json_object_get(object, name);
    Span span = span_millis((int64_t)(json_number_value(seconds) * 1000 + 0.5));

    if (json_is_null(seconds))
        return units_format_span(SPAN_FOREVER);
    return units_format_span(span.us > span_seconds(2).us ? span_seconds(span_ceil_seconds(span))
                                                          : span);
}

static bool is_positive(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name)) > 0;
}

static void print_summary(const json_t *status)
{
    const json_t *counters = json_object_get(status, "counters");
    const json_t *disk = json_object_get(status, "disk");
    const json_t *listen = json_object_get(status, "listen");

    printf("weir %s, up %s, on", json_get_text(status, "version"), span_at(status, "uptime").text);
    for (size_t i = 0; i < json_array_size(listen); i++)
        printf(" http://%s/", json_string_value(json_array_get(listen, i)));
    printf("\nCalls:  %lld saved, %lld sent, %lld waiting, %lld turned away, %lld refused by "
           "origins\n",
           json_get_integer(status, "calls_saved"), json_get_integer(counters, "sends"),
           json_get_integer(status, "waiting"), json_get_integer(counters, "turned_away"),
           json_get_integer(counters, "refusals"));
    printf("Copies: %lld, taking %s of %s\n", json_get_integer(disk, "copies"),
           units_format_size(json_get_integer(disk, "bytes")).text,
           units_format_size(json_get_integer(disk, "limit")).text);
}

static void add_gate(Table *table, const json_t *gate)
{
    table_add(table, "%s", json_get_text(gate, "name"));
    table_add(table, "%s", json_get_text(gate, "state"));
    if (json_is_null(json_object_get(gate, "wait")))
        table_add(table, "when released");
    else if (is_positive(gate, "wait"))
        table_add(table, "in %s", span_at(gate, "wait").text);
    else
        table_add(table, "%s", strcmp(json_get_text(gate, "state"), "open") == 0 ? "now" : "-");
    table_add(table, "%s", is_positive(gate, "interval") ? span_at(gate, "interval").text : "none");
    table_add(table, "%lld", json_get_integer(gate, "queued"));
    table_add(table, "%lld", json_get_integer(gate, "in_flight"));
}

static void add_quotas(Table *table, const json_t *gate)
{
    const json_t *quotas = json_object_get(gate, "quotas");

    for (size_t i = 0; i < json_array_size(quotas); i++) {
        const json_t *quota = json_array_get(quotas, i);
        const char *rule = json_get_text(quota, "rule");
        long long used = json_get_integer(quota, "used"), limit = json_get_integer(quota, "limit");
        bool returning = is_positive(quota, "next_return");

        table_add(table, "%s%s%s", json_get_text(gate, "name"), rule ? ", rule " : "",
                  rule ? rule : "");
        table_add(table, "%s", json_get_text(quota, "quota"));
        table_add(table, "%lld", used);
        table_add(table, "%lld", MAX(limit - used, 0));
        table_add(table, "%s", returning ? span_at(quota, "next_return").text : "-");
    }
}

static void add_holds(Table *table, const json_t *gate)
{
    const json_t *holds = json_object_get(gate, "holds");

    for (size_t i = 0; i < json_array_size(holds); i++) {
        const json_t *hold = json_array_get(holds, i);
        bool endless = json_is_null(json_object_get(hold, "left"));

        table_add(table, "%s%s", json_get_text(gate, "name"),
                  json_is_true(json_object_get(hold, "partial")) ? ", in part" : "");
        table_add(table, "%s", json_get_text(hold, "cause"));
        table_add(table, "%s", endless ? "until released" : span_at(hold, "left").text);
    }
}

static void add_poll(Table *table, const json_t *poll)
{
    const char *error = json_get_text(poll, "error");

    table_add(table, "%lld", json_get_integer(poll, "number"));
    table_add(table, "%s", json_get_text(poll, "state"));
    table_add(table, "%lld of %lld", json_get_integer(poll, "tries"),
              json_get_integer(poll, "limit"));
    if (json_object_get(poll, "next"))
        table_add(table, "in %s", span_at(poll, "next").text);
    else
        table_add(table, "%s", json_object_get(poll, "dormant") ? "when asked again" : "-");
    table_add(table, "%s %s%s%s", json_get_text(poll, "method"), json_get_text(poll, "url"),
              error ? ": " : "", error ? error : "");
}

static const struct {
    const char *list;
    void (*add)(Table *table, const json_t *item);
    bool tells_omitted;
    const char *headings[7];
} sections[] = {
    {"gates", add_gate, true, {"GATE", "STATE", "NEXT TURN", "INTERVAL", "QUEUED", "IN FLIGHT"}},
    {"gates", add_quotas, false, {"GATE", "QUOTA", "USED", "LEFT", "ONE BACK IN"}},
    {"gates", add_holds, false, {"GATE", "HELD BY", "FOR"}},
    {"polls", add_poll, true, {"POLL", "STATE", "TRIES", "NEXT", "REQUEST"}},
};

static void print_status(const json_t *status)
{
    if (json_is_true(json_object_get(status, "running")))
        print_summary(status);
    else
        puts("No proxy is running.");
    if (json_get_text(status, "trouble"))
        printf("Ledger: %s\n", json_get_text(status, "trouble"));

    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const json_t *list = json_object_get(status, sections[i].list);
        long long omitted = json_get_integer(json_object_get(status, "omitted"), sections[i].list);
        g_autoptr(Table) table = table_new(sections[i].headings);

        for (size_t j = 0; j < json_array_size(list); j++)
            sections[i].add(table, json_array_get(list, j));
        if (table_is_empty(table))
            continue;
        putchar('\n');
        table_print(table);
        if (sections[i].tells_omitted && omitted > 0)
            printf("and %lld more\n", omitted);
    }
}

static json_t *read_ledger(const Options *options, GError **error)
{
    g_autoptr(Config) config = options_load_outline(options, error);
    Keeper *keeper = config ? keeper_peek(config->state, config->database, config->rulebook,
                                          config->clock_trusted, error)
                            : NULL;

    if (!keeper)
        return NULL;

    json_t *status = status_of_ledger(keeper, config->rulebook);
    keeper_free(keeper);
    return status;
}

int command_status(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;
    gboolean as_json = false;
    const GOptionEntry own[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };

    if (!options_parse(&options, own, &argc, &argv))
        return EXIT_USAGE;
    if (argc > 1)
        return command_misused("unexpected \"%s\"; `weir explain` shows one URL", argv[1]);

    g_autoptr(json_t) status = owner_ask(&options, "status", NULL, &error);
    if (g_error_matches(error, WEIR_ERROR, ERROR_UNREACHABLE)) {
        g_clear_error(&error);
        status = read_ledger(&options, &error);
    }
    if (!status)
        return command_fail(EXIT_FAILED, error);
    (as_json ? command_print_json : print_status)(status);
    return json_is_true(json_object_get(status, "running")) ? 0 : EXIT_NOT_RUNNING;
}
