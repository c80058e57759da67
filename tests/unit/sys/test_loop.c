#include "sys/clock.h"
#include "sys/loop.h"

typedef struct {
    Timer timer;
    GString *fired;
    char name;
} Alarm;

static void on_alarm(void *data)
{
    Alarm *alarm = data;

    g_assert_cmpint(clock_mono().us, >=, alarm->timer.due.us);
    g_string_append_c(alarm->fired, alarm->name);
    if (alarm->name == 'a')
        loop_stop(alarm->timer.loop);
}

static void test_timers_fire_in_order_and_never_early(void)
{
    g_autoptr(Loop) loop = loop_new(NULL);
    g_autoptr(GString) fired = g_string_new(NULL);
    MonoTime start = clock_mono();
    Alarm alarms[4];

    for (int i = 0; i < 4; i++) {
        alarms[i] = (Alarm){timer_new(loop, on_alarm, &alarms[i]), fired, (char)('a' + i)};
        timer_at(&alarms[i].timer, mono_add(start, span_millis(40 - 10 * i)));
    }
    timer_stop(&alarms[2].timer);
    timer_soon(&alarms[1].timer);
    loop_run(loop);
    g_assert_cmpstr(fired->str, ==, "bda");
}

enum { POSTS = 10000 };

typedef struct {
    Loop *loop;
    int calls;
} Tally;

static void count_call(void *data)
{
    Tally *tally = data;

    if (++tally->calls == POSTS)
        loop_stop(tally->loop);
}

static gpointer post_many(gpointer data)
{
    for (int i = 0; i < POSTS; i++)
        loop_post(((Tally *)data)->loop, count_call, data);
    return NULL;
}

static void test_no_posted_call_is_missed(void)
{
    g_autoptr(Loop) loop = loop_new(NULL);
    Tally tally = {loop, 0};
    GThread *poster = g_thread_new("poster", post_many, &tally);

    loop_run(loop);
    g_thread_join(poster);
    g_assert_cmpint(tally.calls, ==, POSTS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/loop/timers", test_timers_fire_in_order_and_never_early);
    g_test_add_func("/loop/posts", test_no_posted_call_is_missed);
    return g_test_run();
}
