#include "admin/control.h"

#include "admin/message.h"
#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

struct Control {
    Proxy *proxy;
    Loop *loop;
    const ControlCommand *commands;
    LoopCall deserted;
    void *owner;

    Descriptor folder, listener;
    LoopWatch *watch;
    Timer resume;
    GHashTable *connections; /* a set of ControlCall */
    unsigned sessions;
    bool stopped;
};

/* A connection, which carries one call at a time. */
struct ControlCall {
    Control *control;
    Descriptor fd;
    LoopWatch *watch; /* NULL once the client has gone */
    GString *input, *output;
    json_t *request; /* while a handler has it */
    bool is_session;
};

static void connection_free(void *data)
{
    ControlCall *call = data;

    g_clear_pointer(&call->watch, loop_unwatch);
    descriptor_close(call->fd);
    g_string_free(call->input, true);
    g_string_free(call->output, true);
    json_decref(call->request);
    g_free(call);
}

static void hang_up(ControlCall *call)
{
    Control *control = call->control;
    bool was_last = call->is_session && --control->sessions == 0 && control->deserted;

    g_clear_pointer(&call->watch, loop_unwatch);
    if (was_last)
        call->fd = -1; /* left for the end of the process to close, which is what it waits for */
    if (!call->request)
        g_hash_table_remove(control->connections, call);
    if (was_last)
        control->deserted(control->owner);
}

static void finish(ControlCall *call, json_t *reply)
{
    message_append(call->output, reply);
    g_clear_pointer(&call->request, json_decref);
    if (call->watch)
        loop_rewatch(call->watch, EPOLLOUT);
    else
        g_hash_table_remove(call->control->connections, call);
}

void control_reply(ControlCall *call, json_t *result)
{
    finish(call, json_pack("{s:o?}", "result", result));
}

void control_fail(ControlCall *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    finish(call, json_pack("{s:o}", "error", json_text(message)));
}

static void start_call(ControlCall *call)
{
    const ControlCommand *command = call->control->commands;
    const char *name = NULL;
    json_t *arguments = NULL;
    int version = 0;

    if (json_unpack(call->request, "{s:i, s:s, s:o}", "version", &version, "command", &name,
                    "arguments", &arguments) != 0 ||
        version != CONTROL_VERSION || !json_is_object(arguments))
        name = "";
    while (command->name && strcmp(command->name, name) != 0)
        command++;
    if (command->name)
        command->handler(call, call->control->proxy, arguments);
    else
        control_fail(call, "the running proxy is weir " PACKAGE_VERSION
                           ", and does not understand this command; restart it");
}

static bool is_transient(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

static void on_connection_ready(void *data, uint32_t events G_GNUC_UNUSED)
{
    ControlCall *call = data;
    bool sending = call->output->len > 0;
    ssize_t moved =
        sending ? message_send(call->fd, call->output) : message_receive(call->fd, call->input);

    if ((moved <= 0 && !is_transient(moved)) || call->input->len > CONTROL_MAX_REQUEST ||
        (call->control->stopped && !sending)) {
        hang_up(call);
        return;
    }
    if (call->output->len > 0)
        return;
    if (sending)
        loop_rewatch(call->watch, EPOLLIN);
    if (!call->request && message_take(call->input, &call->request))
        start_call(call);
}

static ControlCall *add_connection(Control *control, Descriptor fd)
{
    ControlCall *call = g_new(ControlCall, 1);

    *call = (ControlCall){
        .control = control, .fd = fd, .input = g_string_new(""), .output = g_string_new("")};
    call->watch = loop_watch(control->loop, fd, EPOLLIN, on_connection_ready, call);
    if (!call->watch) {
        connection_free(call);
        return NULL;
    }
    g_hash_table_add(control->connections, call);
    return call;
}

static void on_listener_ready(void *data, uint32_t events G_GNUC_UNUSED)
{
    Control *control = data;
    Descriptor fd = accept4(control->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd >= 0) {
        add_connection(control, fd);
    } else if (!is_transient(fd)) {
        /* Out of descriptors: the connection stays queued, and would wake the loop for ever. */
        loop_rewatch(control->watch, 0);
        timer_after(&control->resume, span_millis(100));
    }
}

static void resume_listening(void *data)
{
    Control *control = data;

    loop_rewatch(control->watch, EPOLLIN);
}

void control_attach(ControlCall *call)
{
    call->control->sessions += !call->is_session;
    call->is_session = true;
}

void *control_owner(const ControlCall *call)
{
    return call->control->owner;
}

Control *control_new(Proxy *proxy, const ControlCommand *commands, LoopCall deserted, void *owner)
{
    Control *control = g_new(Control, 1);
    Loop *loop = dispatch_loop(proxy_dispatch(proxy));

    *control = (Control){
        .proxy = proxy,
        .loop = loop,
        .commands = commands,
        .deserted = deserted,
        .owner = owner,
        .listener = -1,
        .resume = timer_new(loop, resume_listening, control),
        .connections = g_hash_table_new_full(NULL, NULL, connection_free, NULL),
    };
    return control;
}

bool control_listen(Control *control, Descriptor folder, GError **error)
{
    struct sockaddr_un address = files_socket_address(folder, CONTROL_SOCKET);

    unlinkat(folder, CONTROL_SOCKET, 0); /* left by a crash */
    control->folder = folder;
    control->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (control->listener >= 0 &&
        bind(control->listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        listen(control->listener, SOMAXCONN) == 0)
        control->watch =
            loop_watch(control->loop, control->listener, EPOLLIN, on_listener_ready, control);
    return control->watch || error_set_errno(error, "cannot open the control socket");
}

void control_adopt(Control *control, Descriptor fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);

    ControlCall *call = add_connection(control, fd);
    if (call)
        control_attach(call);
    else
        loop_post(control->loop, control->deserted, control->owner);
}

void control_stop(Control *control)
{
    control->stopped = true;
    timer_stop(&control->resume);
    if (control->watch)
        unlinkat(control->folder, CONTROL_SOCKET, 0);
    g_clear_pointer(&control->watch, loop_unwatch);
    descriptor_close(g_steal_fd(&control->listener));
}

void control_free(Control *control)
{
    control_stop(control);
    g_hash_table_unref(control->connections);
    g_free(control);
}
