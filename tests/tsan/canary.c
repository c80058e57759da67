/*
 * Proves that the declarations in glib.c hide no race: two threads add to one number, under the
 * same GMutex or, given an argument, each under its own. Only the second may be reported.
 */
#include <glib.h>

static int total;

static gpointer add(gpointer mutex)
{
    for (int i = 0; i < 1000; i++) {
        g_mutex_lock(mutex);
        total++;
        g_mutex_unlock(mutex);
    }
    return NULL;
}

int main(int argc, char **argv G_GNUC_UNUSED)
{
    static GMutex first, second;
    GThread *thread = g_thread_new("other", add, &first);

    add(argc > 1 ? &second : &first);
    g_thread_join(thread);
    return total == 0;
}
