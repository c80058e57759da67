#include "proxy/worker.h"

#include "base/counters.h"
#include "base/log.h"
#include "proxy/exchange.h"
#include "proxy/passage.h"
#include "sys/clock.h"
#include "sys/scheduler.h"

void worker_follow_config(Worker *worker)
{
    Proxy *proxy = worker->proxy;

    if (g_atomic_pointer_get(&proxy->config) == worker->config)
        return;
    g_clear_pointer(&worker->config, config_unref);
    g_mutex_lock(&proxy->config_lock);
    worker->config = config_ref(proxy->config);
    g_mutex_unlock(&proxy->config_lock);
    worker->porter.config = worker->config;
}

static char *write_rejection(Rejection rejection, const char *detail)
{
    static const Problem problems[] = {
        [REJECT_MALFORMED] = PROBLEM_BAD_REQUEST, [REJECT_TARGET] = PROBLEM_TARGET_TOO_LONG,
        [REJECT_HEAD] = PROBLEM_HEAD_TOO_LARGE,   [REJECT_CROWDED] = PROBLEM_OVERLOADED,
        [REJECT_RESPONSE] = PROBLEM_PROTOCOL,
    };
    g_autoptr(Answer) answer = answer_problem(problems[rejection], "Refused: %s.", detail);

    counter_add(COUNTER_BAD_REQUESTS);
    return presenter_format(answer);
}

static void on_requests(void *data, int fd, const Origin *target)
{
    Worker *worker = data;
    g_autoptr(GError) error = NULL;
    Leaf *leaf = target && target->https
                     ? authority_leaf(worker->proxy->authority, target->host, clock_wall(), &error)
                     : NULL;

    if (error) {
        log_line("cannot make a certificate for %s: %s", target->host, error->message);
        acceptor_dismiss(fd, "");
        return;
    }
    server_add(worker->server, fd, target, leaf);
}

static void on_connect(void *data, int fd, const Origin *target, const Fields *fields)
{
    Worker *worker = data;

    worker_follow_config(worker);
    g_autoptr(Answer) refusal = entrance_check_connect(worker->config, fields);
    if (refusal) {
        g_autofree char *response = presenter_format(refusal);
        counter_add(COUNTER_BAD_REQUESTS);
        acceptor_dismiss(fd, response);
    } else if (config_tunnels(worker->config, target)) {
        passage_open(worker->proxy, fd, target);
    } else {
        acceptor_intercept(worker->acceptor, fd, target);
    }
}

static void on_crowded(void *data)
{
    server_shed(((Worker *)data)->server);
}

static void check_drained(void *data)
{
    Worker *worker = data;

    g_clear_pointer(&worker->acceptor, acceptor_free);
    atomic_store(&worker->is_done, !server_is_busy(worker->server));
    timer_after(&worker->drain_check, span_millis(5));
}

static gpointer run(gpointer data)
{
    static const AcceptorEvents acceptor_events = {on_requests, on_connect, on_crowded,
                                                   write_rejection};
    static const ClientEvents client_events = {exchange_begin, exchange_take_body, exchange_proceed,
                                               exchange_end, write_rejection};
    Worker *worker = data;
    Proxy *proxy = worker->proxy;

    worker->porter =
        (Porter){NULL, proxy->listeners, dispatch_via(proxy->dispatch), g_string_new(NULL)};
    worker->presenter = presenter_new(worker->loop);
    worker->server = server_new(worker->loop, &client_events, worker);
    worker->acceptor = acceptor_new(worker->loop, proxy->listeners, &acceptor_events, worker);
    worker->drain_check = timer_new(worker->loop, check_drained, worker);

    scheduler_give_way(); /* a send must not wait behind hits */
    loop_run(worker->loop);

    timer_stop(&worker->drain_check);
    g_clear_pointer(&worker->acceptor, acceptor_free);
    server_free(worker->server);
    presenter_free(worker->presenter);
    g_string_free(worker->porter.scratch, TRUE);
    g_clear_pointer(&worker->config, config_unref);
    return NULL;
}

Worker *worker_start(Proxy *proxy, GError **error)
{
    Worker *worker = g_new0(Worker, 1);

    worker->proxy = proxy;
    worker->loop = loop_new(error);
    if (worker->loop)
        worker->thread = g_thread_try_new("worker", run, worker, error);
    if (!worker->thread)
        g_clear_pointer(&worker, worker_free);
    return worker;
}

void worker_drain(Worker *worker)
{
    loop_post(worker->loop, check_drained, worker);
}

static void stop_loop(void *loop)
{
    loop_stop(loop);
}

void worker_stop(Worker *worker)
{
    loop_post(worker->loop, stop_loop, worker->loop);
    g_thread_join(worker->thread);
}

void worker_free(Worker *worker)
{
    g_clear_pointer(&worker->loop, loop_free);
    g_free(worker);
}
