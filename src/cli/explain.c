/* weir explain: what a request would do now, and why. Sends nothing. */
#include "admin/explanation.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/owner.h"

#include <stdio.h>

static int explain_from_files(const Config *config, const json_t *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Request) request = explanation_request(config->rulebook, arguments, &error);
    Found found = {0};

    if (!request)
        return command_fail(EXIT_USAGE, error);

    const Route *route = rulebook_route(config->rulebook, &request->url);
    g_autoptr(Keeper) keeper = keeper_peek(config->state, config->database, config->rulebook,
                                           config->clock_trusted, &error);
    if (!keeper || (key_is_cacheable(request, &route->settings) &&
                    !cache_inspect(config->state, request, route, &found, &error)))
        return command_fail(EXIT_FAILED, error);

    g_autofree char *text = explanation_of(config, keeper, request, found);
    g_clear_pointer(&found.entry, entry_unref);
    printf("No proxy is running, so this is read from %s.\n\n%s", config->state, text);
    return 0;
}

static int explain_without_proxy(const Options *options, const json_t *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = options_load_config(options, NULL);

    if (config)
        return explain_from_files(config, arguments);
    if (!(config = options_load_outline(options, &error)))
        return command_fail(EXIT_USAGE, error);
    fputs("weir: warning: a key that the config names is not in the environment, so copies "
          "fetched with it will not be found\n",
          stderr);
    return explain_from_files(config, arguments);
}

static int explain(const Options *options, json_t *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *state = options_find_state(options, &error);

    if (!state)
        return command_fail(EXIT_USAGE, error);

    g_autoptr(json_t) text = owner_ask(options, "explain", json_incref(arguments), &error);
    if (g_error_matches(error, WEIR_ERROR, ERROR_UNREACHABLE))
        return explain_without_proxy(options, arguments);
    if (!text)
        return command_fail(error->code == ERROR_INVALID ? EXIT_USAGE : EXIT_FAILED, error);
    printf("From the running proxy, under the config that it has loaded.\n\n%s",
           json_string_value(text));
    return 0;
}

int command_explain(int argc, char **argv)
{
    g_autofree char *method = NULL;
    g_auto(GStrv) headers = NULL;
    const GOptionEntry own[] = {
        {"request", 'X', 0, G_OPTION_ARG_FILENAME, &method, "The request's method", "METHOD"},
        {"header", 'H', 0, G_OPTION_ARG_FILENAME_ARRAY, &headers,
         "A header of the request; may be repeated", "'NAME: VALUE'"},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Options) options = {0};

    if (!options_parse(&options, own, &argc, &argv))
        return EXIT_USAGE;
    if (argc != 2)
        return command_misused("expected one URL");

    json_t *lines = json_array();
    for (char **header = headers; header && *header; header++)
        json_array_append_new(lines, json_text(*header));

    g_autoptr(json_t) arguments = json_pack("{s:o, s:o, s:o}", "method", json_text(method), "url",
                                            json_text(argv[1]), "headers", lines);
    return explain(&options, arguments);
}
