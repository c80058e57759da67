#include "admin/actions.h"

#include "base/error.h"
#include "proxy/poller.h"

/* An action that has been taken, and is not yet on disk. */
typedef struct {
    ActionDone done;
    void *data;
    Keeper *keeper;
    json_t *result;
} Pending;

static void on_recorded(void *data)
{
    g_autofree Pending *pending = data;
    g_autoptr(json_t) result = pending->result;
    g_autoptr(GError) error = NULL;
    const char *trouble = keeper_trouble(pending->keeper);

    if (trouble)
        error_set(&error, ERROR_SYSTEM,
                  "this is not on record, so only a proxy that is running now will heed it: %s",
                  trouble);
    pending->done(error ? NULL : json_incref(result), error, pending->data);
}

/* `gate` is NULL after a failure. */
static void report_when_recorded(Keeper *keeper, const char *gate, const GError *error,
                                 ActionDone done, void *data)
{
    if (!gate) {
        done(NULL, error, data);
        return;
    }

    Pending *pending = g_new(Pending, 1);
    *pending = (Pending){done, data, keeper, json_text(gate)};
    keeper_when_recorded(keeper, true, on_recorded, pending);
}

void action_hold(Keeper *keeper, const json_t *arguments, ActionDone done, void *data)
{
    g_autoptr(GError) error = NULL;
    const char *which = json_get_text(arguments, "gate");
    Span span = {CLAMP(json_get_integer(arguments, "microseconds"), 0, SPAN_FOREVER.us)};
    g_autofree char *gate = keeper_hold(keeper, which ? which : "", span, &error);

    report_when_recorded(keeper, gate, error, done, data);
}

void action_release(Keeper *keeper, const json_t *arguments, ActionDone done, void *data)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *gate = keeper_release(keeper, json_get_text(arguments, "gate"), &error);

    report_when_recorded(keeper, gate, error, done, data);
}

static void on_purged(int64_t count, const GError *error, void *data)
{
    g_autofree Pending *pending = data;

    pending->done(error ? NULL : json_integer(count), error, pending->data);
}

static bool choose_copies(Purge *purge, Url *url, const char *what, GError **error)
{
    if (strchr(what, '*')) {
        purge->glob = what;
        return true;
    }
    if (strstr(what, "://")) {
        purge->url = url;
        return url_parse(what, url, error);
    }
    purge->api = rulebook_api_named(purge->rulebook, text_of(what));
    return purge->api || error_set(error, ERROR_INVALID,
                                   "no API has that name; give an API's name, a whole URL, or a "
                                   "pattern such as 'api.example.com/v1/*'");
}

void action_purge(Cache *cache, Rulebook *rulebook, const json_t *arguments, ActionDone done,
                  void *data)
{
    g_autoptr(GError) error = NULL;
    const char *what = json_get_text(arguments, "what");
    Purge purge = {.rulebook = rulebook};
    Url url;

    if (what && !choose_copies(&purge, &url, what, &error)) {
        done(NULL, error, data);
        return;
    }

    Pending *pending = g_new(Pending, 1);
    *pending = (Pending){.done = done, .data = data};
    cache_purge(cache, &purge, on_purged, pending);
}

static void finish_call(json_t *result, const GError *error, void *call)
{
    if (error)
        control_fail(call, "%s", error->message);
    else
        control_reply(call, result);
}

void actions_answer_hold(ControlCall *call, Proxy *proxy, json_t *arguments)
{
    action_hold(dispatch_keeper(proxy_dispatch(proxy)), arguments, finish_call, call);
}

void actions_answer_release(ControlCall *call, Proxy *proxy, json_t *arguments)
{
    action_release(dispatch_keeper(proxy_dispatch(proxy)), arguments, finish_call, call);
}

void actions_answer_purge(ControlCall *call, Proxy *proxy, json_t *arguments)
{
    Dispatch *dispatch = proxy_dispatch(proxy);

    action_purge(dispatch_cache(dispatch), dispatch_config(dispatch)->rulebook, arguments,
                 finish_call, call);
}

void actions_answer_cancel(ControlCall *call, Proxy *proxy, json_t *arguments)
{
    unsigned count = poller_cancel(proxy_poller(proxy), json_get_text(arguments, "which"));

    control_reply(call, json_integer(count));
}
