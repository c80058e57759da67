#include "sys/loop.h"

#include "base/error.h"
#include "sys/clock.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { EVENTS_PER_TURN = 128 };

typedef struct {
    LoopCall call;
    void *data;
} Post;

struct LoopWatch {
    Loop *loop;
    int fd;
    LoopReady ready; /* NULL once unwatched */
    void *data;
};

struct Loop {
    int epoll, bell, alarm;
    LoopWatch *bell_watch, *alarm_watch;
    bool stopped;
    GSequence *timers;
    MonoTime alarm_due;   /* what the alarm is set for, or 0 */
    GPtrArray *unwatched; /* freed after the turn, whose events may still name them */
    GMutex lock;
    GArray *posts;
};

static bool make_posted_calls(Loop *loop)
{
    g_mutex_lock(&loop->lock);
    g_autoptr(GArray) posts = loop->posts;
    loop->posts = g_array_new(FALSE, FALSE, sizeof(Post));
    g_mutex_unlock(&loop->lock);

    for (guint i = 0; i < posts->len; i++) {
        Post post = g_array_index(posts, Post, i);
        post.call(post.data);
    }
    return posts->len > 0;
}

static void on_bell(void *data, uint32_t events G_GNUC_UNUSED)
{
    make_posted_calls(data);
}

static void on_alarm(void *data, uint32_t events G_GNUC_UNUSED)
{
    ((Loop *)data)->alarm_due.us = 0;
}

Loop *loop_new(GError **error)
{
    g_autoptr(Loop) loop = g_new0(Loop, 1);

    g_mutex_init(&loop->lock);
    loop->timers = g_sequence_new(NULL);
    loop->unwatched = g_ptr_array_new_with_free_func(g_free);
    loop->posts = g_array_new(FALSE, FALSE, sizeof(Post));
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    loop->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

    /* Edge-triggered, so that neither needs a read to quieten it. */
    loop->bell_watch = loop_watch(loop, loop->bell, EPOLLIN | EPOLLET, on_bell, loop);
    loop->alarm_watch = loop_watch(loop, loop->alarm, EPOLLIN | EPOLLET, on_alarm, loop);
    if (!loop->bell_watch || !loop->alarm_watch) {
        error_set_errno(error, "cannot make an event loop");
        return NULL;
    }
    return g_steal_pointer(&loop);
}

void loop_flush(Loop *loop)
{
    while (make_posted_calls(loop))
        continue;
}

void loop_free(Loop *loop)
{
    loop_flush(loop);
    g_clear_pointer(&loop->bell_watch, loop_unwatch);
    g_clear_pointer(&loop->alarm_watch, loop_unwatch);
    close(loop->alarm);
    close(loop->bell);
    close(loop->epoll);
    g_array_unref(loop->posts);
    g_ptr_array_unref(loop->unwatched);
    g_sequence_free(loop->timers);
    g_mutex_clear(&loop->lock);
    g_free(loop);
}

static Timer *first_timer(const Loop *loop)
{
    GSequenceIter *first = g_sequence_get_begin_iter(loop->timers);

    return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

/* The alarm's clock may be slewed by 8.3% against ours, so long sleeps stop short and resume. */
static void set_alarm(Loop *loop, MonoTime due, Span left)
{
    int64_t us = left.us > span_millis(5).us ? left.us - left.us / 10 : left.us;
    struct itimerspec setting = {.it_value = {us / 1000000, us % 1000000 * 1000}};

    timerfd_settime(loop->alarm, 0, &setting, NULL);
    loop->alarm_due = due;
}

/* Fires what is due, and returns the timeout for epoll_wait(). */
static int run_timers(Loop *loop)
{
    Timer *timer = first_timer(loop);

    if (!timer)
        return -1;
    MonoTime now = clock_mono();
    if (timer->due.us > now.us) {
        if (loop->alarm_due.us == 0 || timer->due.us < loop->alarm_due.us)
            set_alarm(loop, timer->due, mono_since(timer->due, now));
        return -1;
    }
    for (int i = 0; i < EVENTS_PER_TURN && timer && timer->due.us <= now.us; i++) {
        timer_stop(timer);
        timer->call(timer->data);
        timer = first_timer(loop);
    }
    return 0;
}

void loop_run(Loop *loop)
{
    struct epoll_event events[EVENTS_PER_TURN];

    while (!loop->stopped) {
        int count = epoll_wait(loop->epoll, events, EVENTS_PER_TURN, run_timers(loop));

        for (int i = 0; i < count; i++) {
            LoopWatch *watch = events[i].data.ptr;
            if (watch->ready)
                watch->ready(watch->data, events[i].events);
        }
        g_ptr_array_set_size(loop->unwatched, 0);
    }
    loop->stopped = false;
}

void loop_stop(Loop *loop)
{
    loop->stopped = true;
}

void loop_post(Loop *loop, LoopCall call, void *data)
{
    Post post = {call, data};

    g_mutex_lock(&loop->lock);
    g_array_append_val(loop->posts, post);
    bool first = loop->posts->len == 1;
    g_mutex_unlock(&loop->lock);
    if (first)
        eventfd_write(loop->bell, 1);
}

LoopWatch *loop_watch(Loop *loop, int fd, uint32_t events, LoopReady ready, void *data)
{
    g_autofree LoopWatch *watch = g_new(LoopWatch, 1);
    struct epoll_event event = {.events = events, .data.ptr = watch};

    *watch = (LoopWatch){loop, fd, ready, data};
    return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event) == 0 ? g_steal_pointer(&watch) : NULL;
}

void loop_rewatch(LoopWatch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};

    epoll_ctl(watch->loop->epoll, EPOLL_CTL_MOD, watch->fd, &event);
}

void loop_unwatch(LoopWatch *watch)
{
    epoll_ctl(watch->loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->ready = NULL;
    g_ptr_array_add(watch->loop->unwatched, watch);
}

static int compare_timers(gconstpointer a, gconstpointer b, gpointer unused G_GNUC_UNUSED)
{
    int64_t first = ((const Timer *)a)->due.us, second = ((const Timer *)b)->due.us;

    return (first > second) - (first < second);
}

void timer_at(Timer *timer, MonoTime due)
{
    timer_stop(timer);
    timer->due = due;
    timer->place = g_sequence_insert_sorted(timer->loop->timers, timer, compare_timers, NULL);
}

void timer_after(Timer *timer, Span delay)
{
    timer_at(timer, mono_add(clock_mono(), delay));
}

void timer_soon(Timer *timer)
{
    MonoTime now = clock_mono();

    if (!timer->place || timer->due.us > now.us)
        timer_at(timer, now);
}

void timer_stop(Timer *timer)
{
    g_clear_pointer(&timer->place, g_sequence_remove);
}
