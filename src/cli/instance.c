#include "cli/instance.h"

#include "admin/actions.h"
#include "admin/explanation.h"
#include "admin/local.h"
#include "admin/status.h"
#include "base/log.h"
#include "sys/clock.h"
#include "sys/service.h"
#include "sys/signals.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const Options *options;
    Loop *loop;
    Proxy *proxy;
    Control *control;
    bool draining;
} Instance;

static void log_warnings(const Config *config)
{
    for (unsigned i = 0; i < config->warnings->len; i++)
        log_line("%s", (const char *)config->warnings->pdata[i]);
}

static void log_reload_failure(const GError *error)
{
    g_auto(GStrv) lines = g_strsplit(error->message, "\n", -1);

    for (char **line = lines; *line; line++)
        if (**line)
            log_line("not reloaded: %s", *line);
}

/* Returns the config now in force, or NULL if nothing changed. */
static Config *reload(Instance *instance, GError **error)
{
    g_autoptr(Config) config = options_load_config(instance->options, error);

    if (!config || !proxy_reload(instance->proxy, config, error)) {
        log_reload_failure(*error);
        return NULL;
    }
    log_warnings(config);
    log_line("reloaded %s", config->path ? config->path : "the defaults");
    return g_steal_pointer(&config);
}

static void answer_reload(ControlCall *call, Proxy *proxy G_GNUC_UNUSED,
                          json_t *arguments G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = reload(control_owner(call), &error);

    if (!config) {
        control_fail(call, "%s\nnothing was changed", error->message);
        return;
    }
    control_reply(call, json_pack("{s:o, s:o}", "file", json_text(config->path), "warnings",
                                  json_texts(config->warnings)));
}

/* Starts a session, and replies with the proxy's addresses. */
static void answer_join(ControlCall *call, Proxy *proxy, json_t *arguments)
{
    const Config *config = dispatch_config(proxy_dispatch(proxy));

    if (g_strcmp0(json_get_text(arguments, "config"), config->fingerprint) != 0) {
        control_fail(call,
                     "the proxy running on %s has other settings (from %s); give this command the "
                     "same -c and -o, or run `weir reload` if the file has changed",
                     config->state, config->path ? config->path : "no file");
        return;
    }
    control_attach(call);
    control_reply(call, json_texts(proxy_addresses(proxy)));
}

static void answer_authority(ControlCall *call, Proxy *proxy, json_t *arguments G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *pem = authority_pem(proxy_authority(proxy), clock_wall(), &error);

    if (pem)
        control_reply(call, json_string(pem));
    else
        control_fail(call, "%s", error->message);
}

static const ControlCommand commands[] = {
    {"authority", answer_authority},
    {"cancel", actions_answer_cancel},
    {"explain", explanation_answer},
    {"hold", actions_answer_hold},
    {"join", answer_join},
    {"purge", actions_answer_purge},
    {"release", actions_answer_release},
    {"reload", answer_reload},
    {"status", status_answer},
    {NULL, NULL},
};

static void on_drained(void *data)
{
    Instance *instance = data;

    loop_stop(instance->loop);
}

static void drain(void *data)
{
    Instance *instance = data;

    if (instance->draining)
        return;
    instance->draining = true;
    log_line("stopping once the fetches in flight are done");
    service_notify("STOPPING=1");
    control_stop(instance->control);
    proxy_drain(instance->proxy, on_drained, instance);
}

static void on_signal(int number, void *data)
{
    Instance *instance = data;

    if (number == SIGINT && instance->draining) {
        /* Every send is on record before it leaves, so this is as safe as a crash. */
        log_line("stopped without waiting");
        _exit(128 + SIGINT);
    } else if (number != SIGHUP) {
        drain(instance);
    } else if (!instance->draining) {
        g_autoptr(GError) error = NULL;
        G_GNUC_UNUSED g_autoptr(Config) config = reload(instance, &error);
    }
}

static void open_control(Instance *instance, Descriptor folder, Descriptor session)
{
    g_autoptr(GError) error = NULL;

    instance->control =
        control_new(instance->proxy, commands, session < 0 ? NULL : drain, instance);
    if (!control_listen(instance->control, folder, &error))
        log_line("%s; serving all the same, but commands cannot reach this proxy", error->message);
    if (session >= 0)
        control_adopt(instance->control, session);
}

/* A client may be pointed at ca.pem before its first request, so the file must not wait for one. */
static void prepare_authority(const Proxy *proxy)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *pem = authority_pem(proxy_authority(proxy), clock_wall(), &error);

    if (!pem)
        log_line("CONNECT will fail: %s", error->message);
}

static void announce(const Proxy *proxy)
{
    const GPtrArray *addresses = proxy_addresses(proxy);

    for (unsigned i = 0; i < addresses->len; i++)
        log_line("listening on %s", (const char *)addresses->pdata[i]);
    service_notify("READY=1");
}

bool instance_run(const Options *options, Config *config, Descriptor folder, Descriptor session,
                  GError **error)
{
    g_auto(Descriptor) claim = folder;
    g_autoptr(Loop) loop = loop_new(error);
    Instance instance = {.options = options, .loop = loop};
    g_autoptr(Signals) signals = loop ? signals_watch(loop, on_signal, &instance, error) : NULL;

    if (!signals)
        return false;
    umask(077);
    files_raise_limit();
    status_mark_start();
    log_warnings(config);
    instance.proxy = proxy_open(loop, config, local_answer, error);
    if (!instance.proxy)
        return false;
    open_control(&instance, claim, session);
    prepare_authority(instance.proxy);
    announce(instance.proxy);

    loop_run(loop);

    proxy_free(instance.proxy);
    control_free(instance.control);
    log_line("stopped");
    return true;
}
