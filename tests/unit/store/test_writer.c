#include "rig.h"
#include "store/local.h"

#include <stdatomic.h>

typedef struct {
    GThread *tester;
    GMutex brake; /* while the test holds it, the writer is as good as stuck on a slow disk */
    GAsyncQueue *arrivals;
    int given_up;
} Sink;

static void take(Change *change, void *data)
{
    Sink *sink = data;

    if (g_thread_self() == sink->tester) {
        sink->given_up++;
    } else {
        g_async_queue_push(sink->arrivals, sink);
        g_mutex_lock(&sink->brake);
        g_mutex_unlock(&sink->brake);
    }
    change_free(change);
}

static int puts_until_one_is_given_up(Local *local, Sink *sink, const Caller *caller)
{
    g_autoptr(Spool) body = body_of("", MIB, true);
    g_autoptr(Entry) entry = entry_new(answer(caller, FRESH), body);
    int taken = -1;

    for (sink->given_up = 0; !sink->given_up; taken++) {
        Change *put = change_new(CHANGE_PUT, 0, 0);

        put->entry = entry_ref(entry);
        local_put(local, &caller->lookup, put);
        g_assert_cmpint(taken, <, 1000);
    }
    g_assert_cmpstr(text_in(local_find(local, &caller->lookup)), ==, "");
    return taken;
}

static void test_backlog_is_bounded_and_has_more_room_for_the_costly(void)
{
    g_autoptr(Folder) state = folder_new();
    g_autoptr(Loop) loop = loop_new(NULL);
    g_autoptr(GAsyncQueue) arrivals = g_async_queue_new();
    g_autoptr(Caller) cheap = caller_new(CHEAP, "");
    g_autoptr(Caller) costly = caller_new(COSTLY, "");
    Courier *courier = courier_new(loop);
    Sink sink = {.tester = g_thread_self(), .arrivals = arrivals};
    Local *local = local_open(courier, state, (CacheBounds){1024 * MIB, 0, MIB}, take, &sink, NULL);

    g_mutex_lock(&sink.brake);
    local_remove(local, change_new(CHANGE_FORGET, 1, 0));
    g_async_queue_pop(arrivals);
    g_assert_cmpint(puts_until_one_is_given_up(local, &sink, cheap), ==,
                    WRITER_CHEAP_BACKLOG / MIB);
    g_assert_cmpint(puts_until_one_is_given_up(local, &sink, costly), ==,
                    (WRITER_BACKLOG - WRITER_CHEAP_BACKLOG) / MIB);
    g_mutex_unlock(&sink.brake);
    local_finish(local);
    local_free(local);
    courier_dismiss(courier);
}

enum { URLS = 8 };

typedef struct {
    Rig *rig;
    Caller *callers[URLS];
    atomic_int oldest_allowed[URLS];
    atomic_bool over;
} Race;

static void *read_all_along(void *data)
{
    Race *race = data;

    for (int turn = 0; !race->over; turn++) {
        int oldest = race->oldest_allowed[turn % URLS];
        const char *text =
            text_in(cache_find(race->rig->cache, &race->callers[turn % URLS]->lookup));

        if (text)
            g_assert_cmpint(g_ascii_strtoll(text, NULL, 10), >=, oldest);
        g_thread_yield();
    }
    return NULL;
}

/* With room in memory for only a few, readers keep loading from disk while copies change there. */
static void test_readers_never_bring_back_what_is_gone(void)
{
    g_autoptr(Rig) rig = rig_bounded(CHEAP, 3 * KIB, 256 * MIB);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Race race = {.rig = rig};

    for (int i = 0; i < URLS; i++)
        race.callers[i] = rig_caller(rig, url_numbered("a.test", i), "", NULL);
    GThread *reader = g_thread_new("reader", read_all_along, &race);
    for (int version = 1; version < (g_getenv("WEIR_LONG") ? 100000 : 500); version++) {
        int i = g_rand_int_range(random, 0, URLS), act = g_rand_int_range(random, 0, 10);
        g_autofree char *text = g_strdup_printf("%d", version);
        g_autoptr(Spool) body = body_of(text, 100, true);

        if (act == 0)
            purge(rig, (Purge){.url = &race.callers[i]->request->url});
        else if (act < 3)
            cache_invalidate(rig->cache, race.callers[i]->lookup.key.url);
        else
            rig_put(rig, race.callers[i], FRESH, body, act < 6);
        race.oldest_allowed[i] = version;
        g_assert_cmpstr(text_in(rig_load(rig, race.callers[i])), ==, act < 3 ? NULL : text);
    }
    race.over = true;
    g_thread_join(reader);
    for (int i = 0; i < URLS; i++)
        caller_free(race.callers[i]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/writer/backlog-is-bounded-and-has-more-room-for-the-costly",
                    test_backlog_is_bounded_and_has_more_room_for_the_costly);
    g_test_add_func("/writer/readers-never-bring-back-what-is-gone",
                    test_readers_never_bring_back_what_is_gone);
    return g_test_run();
}
