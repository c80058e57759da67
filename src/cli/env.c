#include "base/error.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "net/authority.h"
#include "sys/clock.h"

#include <stdio.h>

/* For a proxy that is yet to start, as when a login script runs before the service. */
static GPtrArray *environment_in_advance(const Config *config, GError **error)
{
    g_autoptr(json_t) addresses = json_array();

    for (unsigned i = 0; i < config->listen->len; i++) {
        const Listen *listen = config->listen->pdata[i];
        bool is_ipv6 = strchr(listen->host, ':');

        if (listen->port != 0)
            json_array_append_new(
                addresses, json_sprintf(is_ipv6 ? "[%s]:%u" : "%s:%u", listen->host, listen->port));
    }
    if (json_array_size(addresses) == 0) {
        error_set(error, ERROR_UNREACHABLE,
                  "no proxy is running, so its port is not known yet; start `weir serve` first");
        return NULL;
    }
    fputs("weir: no proxy is running yet; start one with `weir serve`\n", stderr);

    g_autoptr(Authority) authority = authority_new(config->state);
    g_autofree char *pem = authority_pem(authority, clock_wall(), error);
    g_autofree char *address = session_choose_address(addresses);
    return pem ? environment_prepare(config, address, pem, error) : NULL;
}

static GPtrArray *find_environment(const Config *config, GError **error)
{
    g_autoptr(Session) session = session_join(config, error);

    if (session)
        return environment_of_session(config, session, error);
    if (!g_error_matches(*error, WEIR_ERROR, ERROR_UNREACHABLE))
        return NULL;
    g_clear_error(error);
    return environment_in_advance(config, error);
}

int command_env(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;

    if (!options_parse(&options, NULL, &argc, &argv))
        return EXIT_USAGE;
    if (argc > 1)
        return command_misused("unexpected \"%s\"; `weir run` runs a command", argv[1]);

    g_autoptr(Config) config = options_load_config(&options, &error);
    if (!config)
        return command_fail(EXIT_USAGE, error);

    g_autoptr(GPtrArray) variables = find_environment(config, &error);
    if (!variables)
        return command_fail(EXIT_FAILED, error);
    for (unsigned i = 0; i < variables->len; i++) {
        const Variable *variable = variables->pdata[i];
        g_autofree char *quoted = g_shell_quote(variable->value);

        printf("export %s=%s\n", variable->name, quoted);
    }
    return 0;
}
