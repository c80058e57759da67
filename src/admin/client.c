#include "admin/client.h"

#include "admin/message.h"
#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

enum { PATIENCE_SECONDS = 60 }; /* with a proxy that is stopped or stuck */

struct ControlClient {
    Descriptor fd;
};

ControlClient *control_client_new(Descriptor fd)
{
    ControlClient *client = g_new(ControlClient, 1);
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    client->fd = fd;
    return client;
}

ControlClient *control_connect(const char *state, GError **error)
{
    g_auto(Descriptor) fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    g_auto(Descriptor) folder = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder >= 0) {
        struct sockaddr_un address = files_socket_address(folder, CONTROL_SOCKET);

        if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
            return control_client_new(g_steal_fd(&fd));
    }
    if (errno == ENOENT || errno == ECONNREFUSED)
        error_set(error, ERROR_UNREACHABLE,
                  "no proxy is running on the state folder %s; start one with `weir serve`, or "
                  "name its folder with --state or -c",
                  state);
    else
        error_set_errno(error, "cannot reach the proxy of the state folder %s", state);
    return NULL;
}

void control_leave(ControlClient *client, Span patience)
{
    shutdown(client->fd, SHUT_WR);
    poll(&(struct pollfd){.fd = client->fd, .events = POLLIN}, 1, (int)(patience.us / 1000));
}

void control_disconnect(ControlClient *client)
{
    descriptor_close(client->fd);
    g_free(client);
}

/* A failure is left for receive() to find: a proxy that could not start has said why. */
static void transmit(const ControlClient *client, GString *output)
{
    while (output->len > 0)
        if (message_send(client->fd, output) < 0 && errno != EINTR)
            return;
}

static bool receive(const ControlClient *client, json_t **reply, GError **error)
{
    g_autoptr(GString) input = g_string_new("");

    while (!message_take(input, reply)) {
        ssize_t size = message_receive(client->fd, input);

        if (size < 0 && errno == EAGAIN)
            return error_set(error, ERROR_BUSY, "the proxy has not answered in %d seconds",
                             PATIENCE_SECONDS);
        if (size == 0 || (size < 0 && errno != EINTR))
            return error_set(error, ERROR_UNREACHABLE, "the proxy stopped before it answered");
    }
    return true;
}

json_t *control_ask(ControlClient *client, const char *command, json_t *arguments, GError **error)
{
    g_autoptr(GString) output = g_string_new("");
    g_autoptr(json_t) reply = NULL;

    message_append(output, json_pack("{s:i, s:s, s:o}", "version", CONTROL_VERSION, "command",
                                     command, "arguments", arguments ? arguments : json_object()));
    if (output->len > CONTROL_MAX_REQUEST) {
        error_set(error, ERROR_TOO_LARGE, "the arguments are longer than %d KiB",
                  CONTROL_MAX_REQUEST / 1024);
        return NULL;
    }
    transmit(client, output);
    if (!receive(client, &reply, error))
        return NULL;

    json_t *result = json_object_get(reply, "result");
    const char *refusal = json_string_value(json_object_get(reply, "error"));
    if (!result)
        error_set(error, ERROR_INVALID, "%s", refusal ? refusal : "the proxy's answer is garbled");
    return json_incref(result);
}
