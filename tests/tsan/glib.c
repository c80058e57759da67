/*
 * Shows ThreadSanitizer how GLib orders threads.
 *
 * GLib locks with raw futexes and counts references inside a library that is not instrumented, so
 * ThreadSanitizer would take correct code for racy. Each function here stands in front of GLib's,
 * calls it, and declares just the ordering that it guarantees. No report is suppressed.
 */
#include <dlfcn.h>
#include <glib.h>

/* From the sanitizer's runtime; not every compiler installs its headers. */
void __tsan_acquire(void *address);
void __tsan_release(void *address);
void __tsan_mutex_pre_lock(void *address, unsigned flags);
void __tsan_mutex_post_lock(void *address, unsigned flags, int recursion);
int __tsan_mutex_pre_unlock(void *address, unsigned flags);
void __tsan_mutex_post_unlock(void *address, unsigned flags);
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);

enum { TRY_LOCK = 1 << 4, TRY_LOCK_FAILED = 1 << 5 };

#define REAL(name)                                                \
    ({                                                            \
        static void *cached;                                      \
        void *found = __atomic_load_n(&cached, __ATOMIC_RELAXED); \
        if (!found)                                               \
            found = dlsym(RTLD_NEXT, #name);                      \
        __atomic_store_n(&cached, found, __ATOMIC_RELAXED);       \
        (__typeof__(&name))found;                                 \
    })

/* Locks */

void g_mutex_lock(GMutex *mutex)
{
    __tsan_mutex_pre_lock(mutex, 0);
    REAL(g_mutex_lock)(mutex);
    __tsan_mutex_post_lock(mutex, 0, 0);
}

gboolean g_mutex_trylock(GMutex *mutex)
{
    __tsan_mutex_pre_lock(mutex, TRY_LOCK);
    gboolean locked = REAL(g_mutex_trylock)(mutex);
    __tsan_mutex_post_lock(mutex, locked ? TRY_LOCK : TRY_LOCK | TRY_LOCK_FAILED, 0);
    return locked;
}

void g_mutex_unlock(GMutex *mutex)
{
    __tsan_mutex_pre_unlock(mutex, 0);
    REAL(g_mutex_unlock)(mutex);
    __tsan_mutex_post_unlock(mutex, 0);
}

static void declare_unlocked(GMutex *mutex)
{
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
}

static void declare_locked(GMutex *mutex)
{
    __tsan_mutex_pre_lock(mutex, 0);
    __tsan_mutex_post_lock(mutex, 0, 0);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    declare_unlocked(mutex);
    REAL(g_cond_wait)(cond, mutex);
    declare_locked(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    declare_unlocked(mutex);
    gboolean signalled = REAL(g_cond_wait_until)(cond, mutex, end_time);
    declare_locked(mutex);
    return signalled;
}

/* Once */

/* The first GError allocates a lock and publishes it unseen, so make one before any thread. */
__attribute__((constructor)) static void make_first_error(void)
{
    g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
}

typedef struct {
    GOnce *once;
    GThreadFunc function;
    gpointer argument;
} OnceCall;

static gpointer run_once(gpointer data)
{
    OnceCall *call = data;
    gpointer result = call->function(call->argument);

    __tsan_release((void *)&call->once->status); /* which g_once() loads, inline */
    return result;
}

gpointer g_once_impl(GOnce *once, GThreadFunc func, gpointer arg)
{
    gpointer result = REAL(g_once_impl)(once, run_once, &(OnceCall){once, func, arg});

    __tsan_acquire((void *)&once->status);
    return result;
}

/* Reference counts: whoever drops the last reference comes after all who dropped one. */

gboolean g_atomic_ref_count_dec(gatomicrefcount *arc)
{
    return __atomic_fetch_sub(arc, 1, __ATOMIC_ACQ_REL) == 1;
}

gboolean g_atomic_ref_count_compare(gatomicrefcount *arc, gint val)
{
    return __atomic_load_n(arc, __ATOMIC_ACQUIRE) == val;
}

static _Thread_local GDestroyNotify box_clearer;

static void clear_box(gpointer box)
{
    __tsan_acquire(box);
    if (box_clearer)
        box_clearer(box);
}

void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func)
{
    box_clearer = clear_func;
    __tsan_release(mem_block);
    REAL(g_atomic_rc_box_release_full)(mem_block, clear_box);
}

void g_atomic_rc_box_release(gpointer mem_block)
{
    g_atomic_rc_box_release_full(mem_block, NULL);
}

/* There is no hook before the free, so a lock that the sanitizer cannot see keeps the order. */
void g_bytes_unref(GBytes *bytes)
{
    static GMutex unseen;
    static _Thread_local int depth;

    if (!bytes)
        return;
    if (depth++ == 0)
        REAL(g_mutex_lock)(&unseen);
    __tsan_release(bytes);
    __tsan_acquire(bytes);
    REAL(g_bytes_unref)(bytes);
    if (--depth == 0)
        REAL(g_mutex_unlock)(&unseen);
}

/*
 * Queues and thread pools: a job comes after its push, and before the freeing of its pool. Their
 * own blocks, such as links, are freed by the thread that takes a job, and so are kept out of
 * sight.
 */

#define UNSEEN(statement)                          \
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__); \
    statement;                                     \
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__)

void g_async_queue_push(GAsyncQueue *queue, gpointer data)
{
    __tsan_release(data);
    UNSEEN(REAL(g_async_queue_push)(queue, data));
}

gpointer g_async_queue_try_pop(GAsyncQueue *queue)
{
    gpointer data = REAL(g_async_queue_try_pop)(queue);

    if (data)
        __tsan_acquire(data);
    return data;
}

typedef struct {
    GFunc function;
    gpointer data;
} PoolCall;

static void run_job(gpointer job, gpointer data)
{
    PoolCall *call = data;

    __tsan_acquire(job);
    call->function(job, call->data);
    __tsan_release(call);
}

GThreadPool *g_thread_pool_new(GFunc func, gpointer user_data, gint max_threads, gboolean exclusive,
                               GError **error)
{
    PoolCall *call = g_memdup2(&(PoolCall){func, user_data}, sizeof *call);

    UNSEEN(GThreadPool *pool =
               REAL(g_thread_pool_new)(run_job, call, max_threads, exclusive, error));
    return pool;
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer data, GError **error)
{
    __tsan_release(data);
    UNSEEN(gboolean pushed = REAL(g_thread_pool_push)(pool, data, error));
    return pushed;
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait_)
{
    UNSEEN(PoolCall *call = pool->user_data);
    UNSEEN(REAL(g_thread_pool_free)(pool, immediate, wait_));
    if (wait_) {
        __tsan_acquire(call);
        g_free(call);
    }
}
