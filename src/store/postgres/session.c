#include "store/postgres/session.h"

#include "base/log.h"

#include <stdatomic.h>

enum { TASKS_PER_ROUND = 32 };

typedef struct {
    bool (*run)(void *data);
    void *data;
} Task;

struct Session {
    Postgres *postgres;
    const SessionHooks *hooks;
    void *data;
    GThread *thread;
    GAsyncQueue *tasks;
    atomic_bool up, stopping;
    int complaint; /* the code of the last error logged, or -1 */
};

Session *session_new(Postgres *postgres, const SessionHooks *hooks, void *data)
{
    Session *session = g_new(Session, 1);

    *session = (Session){.postgres = postgres,
                         .hooks = hooks,
                         .data = data,
                         .tasks = g_async_queue_new(),
                         .complaint = -1};
    return session;
}

void session_note(Session *session, const GError *error)
{
    postgres_rollback(session->postgres);
    session->up = session->up && postgres_is_connected(session->postgres);
    if (session->complaint != error->code)
        log_line("cache: %s; this instance's own copies are still served", error->message);
    session->complaint = error->code;
}

bool session_connect(Session *session, GError **error)
{
    session->up = false;
    if (!postgres_connect(session->postgres, error) ||
        !session->hooks->greet(session->data, error)) {
        postgres_disconnect(session->postgres);
        return false;
    }
    session->up = true;
    if (session->complaint >= 0)
        log_line("cache: shared through the database again");
    session->complaint = -1;
    return true;
}

static void run_round(Session *session)
{
    Task *task;

    for (int i = 0; i < TASKS_PER_ROUND && (task = g_async_queue_try_pop(session->tasks)); i++) {
        if (task->run(task->data))
            g_async_queue_push(session->tasks, task);
        else
            g_free(task);
    }
}

static void *run(void *data)
{
    Session *session = data;

    for (;;) {
        g_autoptr(GError) error = NULL;
        bool stopping = session->stopping;

        run_round(session);
        Span limit = session->hooks->tend(session->data);
        if (g_async_queue_length(session->tasks) > 0)
            continue; /* if the connection is gone, let them fail before waiting for a new one */
        if (stopping)
            return NULL;
        if (postgres_is_connected(session->postgres)) {
            postgres_wait(session->postgres, limit);
        } else if (!session_connect(session, &error)) {
            session_note(session, error);
            postgres_wait(session->postgres, POSTGRES_RETRY);
        }
    }
}

void session_start(Session *session)
{
    session->thread = g_thread_new("shared cache", run, session);
}

void session_free(Session *session)
{
    session->stopping = true;
    postgres_wake(session->postgres);
    if (session->thread)
        g_thread_join(session->thread);
    else
        run(session);
    g_async_queue_unref(session->tasks);
    g_free(session);
}

void session_submit(Session *session, bool (*task)(void *data), void *data)
{
    g_async_queue_push(session->tasks, g_memdup2(&(Task){task, data}, sizeof(Task)));
    postgres_wake(session->postgres);
}

bool session_is_up(const Session *session)
{
    return session->up;
}
