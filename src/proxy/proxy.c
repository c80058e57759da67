#include "base/error.h"
#include "net/listener.h"
#include "proxy/exchange.h"
#include "proxy/passage.h"
#include "sys/clock.h"
#include "sys/scheduler.h"

enum { WORKER_LIMIT = 8, DRAIN_SECONDS = 30 };

static void free_listener(gpointer listener)
{
    listener_free(listener);
}

static bool open_listeners(Proxy *proxy, GError **error)
{
    for (guint i = 0; i < proxy->config->listen->len; i++) {
        const Listen *wanted = proxy->config->listen->pdata[i];
        Listener *listener = listener_open(wanted->host, wanted->port, error);
        if (!listener)
            return false;
        g_ptr_array_add(proxy->listeners, listener);
        g_ptr_array_add(proxy->addresses, listener->name);
    }
    return true;
}

static bool start_workers(Proxy *proxy, GError **error)
{
    int count = scheduler_processors();

    for (int i = 0; i < MIN(count, WORKER_LIMIT); i++) {
        Worker *worker = worker_start(proxy, error);
        if (!worker)
            return false;
        g_ptr_array_add(proxy->workers, worker);
    }
    return true;
}

static bool open_parts(Proxy *proxy, GError **error)
{
    if (!open_listeners(proxy, error))
        return false;
    proxy->dispatch = dispatch_open(proxy->loop, proxy->config, proxy->listeners, error);
    if (!proxy->dispatch)
        return false;
    proxy->poller = poller_open(proxy->dispatch, proxy->config->state, error);
    if (!proxy->poller)
        return false;
    proxy->watcher = watcher_new(proxy->dispatch);
    scheduler_prefer_promptness();
    return start_workers(proxy, error);
}

static void check_drained(void *data)
{
    Proxy *proxy = data;
    bool busy = dispatch_is_busy(proxy->dispatch);

    for (guint i = 0; i < proxy->workers->len; i++)
        busy |= !atomic_load(&((Worker *)proxy->workers->pdata[i])->is_done);
    if (busy && clock_mono().us < proxy->drain_until.us)
        timer_after(&proxy->drain_check, span_millis(1));
    else
        proxy->drained(proxy->drained_data);
}

Proxy *proxy_open(Loop *loop, Config *config, LocalHandler local, GError **error)
{
    Proxy *proxy = g_new(Proxy, 1);

    *proxy = (Proxy){
        .loop = loop,
        .listeners = g_ptr_array_new_with_free_func(free_listener),
        .addresses = g_ptr_array_new(),
        .authority = authority_new(config->state),
        .config = config_ref(config),
        .workers = g_ptr_array_new(),
        .local = local,
        .drain_check = timer_new(loop, check_drained, proxy),
    };
    g_mutex_init(&proxy->config_lock);
    if (!open_parts(proxy, error))
        g_clear_pointer(&proxy, proxy_free);
    return proxy;
}

static bool listens_alike(const Config *a, const Config *b)
{
    if (a->listen->len != b->listen->len)
        return false;
    for (guint i = 0; i < a->listen->len; i++) {
        const Listen *first = a->listen->pdata[i], *second = b->listen->pdata[i];
        if (first->port != second->port || strcmp(first->host, second->host) != 0)
            return false;
    }
    return true;
}

static const char *fixed_setting_changed(const Config *old, const Config *new)
{
    if (!listens_alike(old, new))
        return "listen";
    if (strcmp(old->state, new->state) != 0)
        return "state";
    return g_strcmp0(old->database, new->database) != 0 ? "database" : NULL;
}

bool proxy_reload(Proxy *proxy, Config *config, GError **error)
{
    const char *setting = fixed_setting_changed(proxy->config, config);

    if (setting)
        return error_set(error, ERROR_INVALID,
                         "\"%s\" cannot change while weir runs; restart it instead", setting);
    dispatch_reload(proxy->dispatch, config);
    if (proxy->watcher)
        watcher_reload(proxy->watcher);

    g_autoptr(Config) old = proxy->config;
    g_mutex_lock(&proxy->config_lock);
    g_atomic_pointer_set(&proxy->config, config_ref(config));
    g_mutex_unlock(&proxy->config_lock);
    return true;
}

void proxy_drain(Proxy *proxy, LoopCall done, void *data)
{
    proxy->draining = true;
    proxy->drained = done;
    proxy->drained_data = data;
    proxy->drain_until = mono_add(clock_mono(), span_seconds(DRAIN_SECONDS));
    for (guint i = 0; i < proxy->listeners->len; i++)
        listener_stop(proxy->listeners->pdata[i]);
    for (guint i = 0; i < proxy->workers->len; i++)
        worker_drain(proxy->workers->pdata[i]);
    g_clear_pointer(&proxy->watcher, watcher_free);
    exchanges_release_polling(proxy);
    poller_stop(proxy->poller);
    dispatch_drain(proxy->dispatch);
    timer_soon(&proxy->drain_check);
}

void proxy_free(Proxy *proxy)
{
    /* Closing the workers' connections cancels their waiters, by calls posted to this thread. */
    for (guint i = 0; i < proxy->workers->len; i++)
        worker_stop(proxy->workers->pdata[i]);
    loop_flush(proxy->loop);
    timer_stop(&proxy->drain_check);
    passages_close(proxy);
    g_clear_pointer(&proxy->watcher, watcher_free);
    g_clear_pointer(&proxy->poller, poller_free);
    g_clear_pointer(&proxy->dispatch, dispatch_free);
    for (guint i = 0; i < proxy->workers->len; i++)
        worker_free(proxy->workers->pdata[i]);
    g_ptr_array_unref(proxy->workers);
    authority_free(proxy->authority);
    g_ptr_array_unref(proxy->addresses);
    g_ptr_array_unref(proxy->listeners);
    config_unref(proxy->config);
    g_mutex_clear(&proxy->config_lock);
    g_free(proxy);
}

const GPtrArray *proxy_addresses(const Proxy *proxy)
{
    return proxy->addresses;
}

Dispatch *proxy_dispatch(const Proxy *proxy)
{
    return proxy->dispatch;
}

Poller *proxy_poller(const Proxy *proxy)
{
    return proxy->poller;
}

Authority *proxy_authority(const Proxy *proxy)
{
    return proxy->authority;
}
