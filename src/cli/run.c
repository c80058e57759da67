#include "cli/commands.h"
#include "cli/environment.h"
#include "sys/child.h"

/* As env(1) and timeout(1) have it, so that it is not mistaken for the command's own status. */
enum { EXIT_NOT_RUN = 125 };

int command_run(int argc, char **argv)
{
    g_auto(Options) options = {0};
    g_autoptr(GError) error = NULL;

    if (!options_parse_leading(&options, &argc, &argv))
        return EXIT_NOT_RUN;
    if (argc < 2) {
        command_misused("name a command to run, as in `weir run -- curl https://example.com/`");
        return EXIT_NOT_RUN;
    }

    g_autoptr(Config) config = options_load_config(&options, &error);
    g_autoptr(Session) session = config ? session_open(&options, config, &error) : NULL;
    g_autoptr(GPtrArray) variables =
        session ? environment_of_session(config, session, &error) : NULL;
    if (!variables)
        return command_fail(EXIT_NOT_RUN, error);
    for (unsigned i = 0; i < variables->len; i++) {
        const Variable *variable = variables->pdata[i];

        g_setenv(variable->name, variable->value, true);
    }

    int status = child_run(argv + 1);
    g_clear_pointer(&session, session_close);
    return child_imitate(status);
}
