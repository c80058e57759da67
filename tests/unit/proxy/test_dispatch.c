/* The limit on what may wait, which is more than a test could reach over sockets. */
#include "../config/configs.h"
#include "../store/folders.h"
#include "proxy/dispatch_private.h"

typedef struct {
    Loop *loop;
    char *detail;
} Outcome;

static void on_answered(Answer *answer, void *data)
{
    Outcome *outcome = data;

    g_assert_null(outcome->detail);
    g_assert_cmpint(answer->problem, ==, PROBLEM_OVERLOADED);
    outcome->detail = answer_detail(answer);
    answer_free(answer);
    loop_stop(outcome->loop);
}

static void test_one_waiter_too_many_is_refused(void)
{
    g_autoptr(Folder) folder = folder_new();
    g_autofree char *text = g_strdup_printf("state = %s", folder);
    g_autoptr(Config) config = config_from(text);
    g_autoptr(Loop) loop = loop_new(NULL);
    g_autoptr(GPtrArray) listeners = g_ptr_array_new();
    g_autoptr(Request) request = request_new("GET", "http://127.0.0.1:1/", NULL, NULL);
    Dispatch *dispatch = dispatch_open(loop, config, listeners, NULL);
    Order order = {.request = request, .wait = SPAN_FOREVER};
    Outcome outcome = {loop, NULL};

    g_free(keeper_hold(dispatch_keeper(dispatch), "127.0.0.1", span_hours(1), NULL));
    for (int i = 0; i <= WAITER_LIMIT; i++)
        dispatch_fetch(dispatch, &order, on_answered, &outcome);
    loop_run(loop);

    g_assert_nonnull(strstr(outcome.detail, "50000 requests"));
    g_assert_cmpuint(dispatch_waiting(dispatch), ==, WAITER_LIMIT);
    g_assert_cmpuint(dispatch->flights.length, ==, 1);
    g_free(outcome.detail);
    dispatch_free(dispatch);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dispatch/waiters", test_one_waiter_too_many_is_refused);
    return g_test_run();
}
