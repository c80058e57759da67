#include "cli/owner.h"

#include "admin/actions.h"
#include "base/error.h"
#include "sys/clock.h"
#include "sys/state.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum { QUIET_SECONDS = 5, PATIENCE_SECONDS = 120 };

static bool try_once(Owner *owner, const char *state, GError **error)
{
    owner->proxy = control_connect(state, error);
    if (!g_error_matches(*error, WEIR_ERROR, ERROR_UNREACHABLE))
        return owner->proxy;
    g_clear_error(error);
    owner->folder = state_claim(state, error);
    return owner->folder >= 0;
}

/* Fails with ERROR_BUSY if the owner neither answers nor leaves in time. */
static bool try_for(Span patience, Owner *owner, const char *state, GError **error)
{
    MonoTime deadline = mono_add(clock_mono(), patience);
    Span pause = span_millis(1);

    while (!try_once(owner, state, error)) {
        if (!g_error_matches(*error, WEIR_ERROR, ERROR_BUSY) || clock_mono().us > deadline.us)
            return false;
        g_clear_error(error);
        g_usleep((gulong)pause.us);
        pause = span_min(span_add(pause, pause), span_millis(50));
    }
    return true;
}

static bool find(Owner *owner, const char *state, GError **error)
{
    if (try_for(span_seconds(QUIET_SECONDS), owner, state, error))
        return true;
    if (!g_error_matches(*error, WEIR_ERROR, ERROR_BUSY))
        return false;
    g_clear_error(error);
    fprintf(stderr, "weir: waiting for the proxy on %s to start or stop\n", state);
    return try_for(span_seconds(PATIENCE_SECONDS - QUIET_SECONDS), owner, state, error);
}

json_t *owner_call(Owner *owner, const char *state, const char *command, json_t *arguments,
                   GError **error)
{
    while (find(owner, state, error) && owner->proxy) {
        json_t *reply = control_ask(owner->proxy, command, json_incref(arguments), error);

        if (!g_error_matches(*error, WEIR_ERROR, ERROR_UNREACHABLE))
            return reply;
        /* It lost its last session just as this call arrived. */
        g_clear_error(error);
        owner_clear(owner);
    }
    return NULL;
}

void owner_clear(Owner *owner)
{
    g_clear_pointer(&owner->proxy, control_disconnect);
    descriptor_close(g_steal_fd(&owner->folder));
}

json_t *owner_ask(const Options *options, const char *command, json_t *arguments, GError **error)
{
    g_autoptr(json_t) owned = arguments;
    g_autofree char *state = options_find_state(options, error);
    g_autoptr(ControlClient) proxy = state ? control_connect(state, error) : NULL;

    return proxy ? control_ask(proxy, command, json_incref(owned), error) : NULL;
}

typedef struct {
    Loop *loop;
    json_t *result;
    GError **error;
} Outcome;

static void stop_loop(void *loop)
{
    loop_stop(loop);
}

static void on_done(json_t *result, const GError *error, void *data)
{
    Outcome *outcome = data;

    outcome->result = result;
    if (error)
        g_propagate_error(outcome->error, g_error_copy(error));
    loop_post(outcome->loop, stop_loop, outcome->loop);
}

static void purge_here(Config *config, const json_t *arguments, Outcome *outcome)
{
    CacheBounds bounds = {config->memory, config->disk, config->max_object};
    Cache *cache =
        cache_open(outcome->loop, config->state, config->database, bounds, outcome->error);

    if (!cache)
        return;
    action_purge(cache, config->rulebook, arguments, on_done, outcome);
    loop_run(outcome->loop);
    cache_free(cache);
}

static void change_gate_here(Config *config, bool hold, const json_t *arguments, Outcome *outcome)
{
    Keeper *keeper = keeper_open(outcome->loop, config->state, config->database, config->rulebook,
                                 config->clock_trusted, outcome->error);

    if (!keeper)
        return;
    (hold ? action_hold : action_release)(keeper, arguments, on_done, outcome);
    loop_run(outcome->loop);
    keeper_free(keeper);
}

static json_t *perform_here(const Options *options, const char *command, const json_t *arguments,
                            GError **error)
{
    g_autoptr(Config) config = options_load_outline(options, error);
    g_autoptr(Loop) loop = config ? loop_new(error) : NULL;
    Outcome outcome = {.loop = loop, .error = error};

    if (!loop)
        return NULL;
    umask(077);
    (void)signal(SIGXFSZ, SIG_IGN);
    if (strcmp(command, "purge") == 0)
        purge_here(config, arguments, &outcome);
    else
        change_gate_here(config, strcmp(command, "hold") == 0, arguments, &outcome);
    return outcome.result;
}

json_t *owner_perform(const Options *options, const char *command, json_t *arguments,
                      GError **error)
{
    g_autoptr(json_t) owned = arguments;
    g_autofree char *state = options_find_state(options, error);
    g_auto(Owner) owner = OWNER_NONE;
    json_t *reply = state ? owner_call(&owner, state, command, owned, error) : NULL;

    return owner.folder < 0 ? reply : perform_here(options, command, owned, error);
}
