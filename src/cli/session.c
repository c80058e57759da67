#include "cli/session.h"

#include "admin/message.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/instance.h"
#include "cli/owner.h"
#include "sys/service.h"
#include "sys/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { EXIT_PATIENCE_SECONDS = 2, MAX_LOG_SIZE = 1024 * 1024 };

char *session_choose_address(const json_t *addresses)
{
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const char *address = json_string_value(json_array_get(addresses, i));

        if (g_str_has_prefix(address, "0.0.0.0:"))
            return g_strconcat("127.0.0.1", strrchr(address, ':'), NULL);
        if (g_str_has_prefix(address, "[::]:"))
            return g_strconcat("[::1]", strrchr(address, ':'), NULL);
        if (g_str_has_prefix(address, "127.") || g_str_has_prefix(address, "[::1]:"))
            return g_strdup(address);
    }
    return g_strdup(json_string_value(json_array_get(addresses, 0)));
}

static json_t *join_arguments(const Config *config)
{
    return json_pack("{s:s}", "config", config->fingerprint);
}

static Session *session_new(ControlClient *control, const json_t *addresses)
{
    Session *session = g_new(Session, 1);

    *session = (Session){session_choose_address(addresses), control};
    return session;
}

/* Takes over `client`, which may be NULL after a failure. */
static Session *join(ControlClient *client, const Config *config, GError **error)
{
    g_autoptr(ControlClient) control = client;
    g_autoptr(json_t) addresses =
        control ? control_ask(control, "join", join_arguments(config), error) : NULL;

    return addresses ? session_new(g_steal_pointer(&control), addresses) : NULL;
}

/* A socket in a folder that others can write to might be anyone's. */
static bool is_private(const char *state, GError **error)
{
    g_auto(Descriptor) folder = state_open(state, error);

    return folder >= 0;
}

Session *session_join(const Config *config, GError **error)
{
    if (!is_private(config->state, error))
        return NULL;
    return join(control_connect(config->state, error), config, error);
}

static char *prepare_log(const char *state)
{
    char *path = g_build_filename(state, "weir.log", NULL);
    g_autofree char *older = g_strconcat(path, ".old", NULL);
    struct stat status;

    if (stat(path, &status) == 0 && status.st_size > MAX_LOG_SIZE)
        (void)rename(path, older);
    return path;
}

/* A failure to start is the reply to the session's first call. */
static int serve_on_demand(const Options *options, Config *config, Descriptor folder,
                           Descriptor session)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) reply = g_string_new("");

    if (instance_run(options, config, folder, session, &error))
        return 0;
    message_append(reply, json_pack("{s:o}", "error", json_text(error->message)));
    message_send(session, reply);
    return command_fail(EXIT_FAILED, error);
}

/* Forking without exec spares a second round of loading libraries and reading the config. */
static ControlClient *start_proxy(const Options *options, Config *config, Descriptor folder,
                                  GError **error)
{
    g_autofree char *log = prepare_log(config->state);
    Descriptor ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set_errno(error, "cannot start a proxy");
        return NULL;
    }

    g_auto(Descriptor) ours = ends[0];
    g_auto(Descriptor) theirs = ends[1];
    int side = service_detach((Descriptor[]){folder, theirs}, log, error);
    if (side == 0) {
        unsetenv("NOTIFY_SOCKET"); /* the service is the command, not its proxy */
        exit(serve_on_demand(options, config, folder, theirs));
    }
    return side < 0 ? NULL : control_client_new(g_steal_fd(&ours));
}

Session *session_open(const Options *options, Config *config, GError **error)
{
    if (!is_private(config->state, error))
        return NULL;

    g_auto(Owner) owner = OWNER_NONE;
    g_autoptr(json_t) arguments = join_arguments(config);
    g_autoptr(json_t) addresses = owner_call(&owner, config->state, "join", arguments, error);
    if (owner.folder < 0)
        return addresses ? session_new(g_steal_pointer(&owner.proxy), addresses) : NULL;

    ControlClient *started = start_proxy(options, config, owner.folder, error);
    owner_clear(&owner);
    return join(started, config, error);
}

void session_close(Session *session)
{
    control_leave(session->control, span_seconds(EXIT_PATIENCE_SECONDS));
    control_disconnect(session->control);
    g_free(session->address);
    g_free(session);
}
