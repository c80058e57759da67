/*
 * An event loop for one thread: descriptors, timers and calls posted by other threads.
 *
 * GLib's loop visits every source on each turn and counts in milliseconds. This one does work only
 * for what is ready, and never wakes while nothing is due.
 */
#pragma once

#include "base/time.h"

#include <glib.h>

typedef struct Loop Loop;
typedef struct LoopWatch LoopWatch;
typedef void (*LoopCall)(void *data);
typedef void (*LoopReady)(void *data, uint32_t events);

Loop *loop_new(GError **error);

/* Makes the calls that are still posted, and those that they post, without running the loop. */
void loop_flush(Loop *loop);

/* Flushes first, since posted calls may own memory. */
void loop_free(Loop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loop, loop_free)

/* Runs until loop_stop(), and may then be run again. */
void loop_run(Loop *loop);
void loop_stop(Loop *loop);

/* The only function for other threads. Calls are made in order, on a later turn of the loop. */
void loop_post(Loop *loop, LoopCall call, void *data);

/* `events` are epoll's. NULL if the kernel refuses. Unwatch a descriptor before closing it. */
LoopWatch *loop_watch(Loop *loop, int fd, uint32_t events, LoopReady ready, void *data);
void loop_rewatch(LoopWatch *watch, uint32_t events);
void loop_unwatch(LoopWatch *watch);

/* Lives inside its owner, who stops it before going away. Fires once, never before its time. */
typedef struct {
    Loop *loop;
    LoopCall call;
    void *data;
    MonoTime due;
    GSequenceIter *place; /* NULL while stopped */
} Timer;

static inline Timer timer_new(Loop *loop, LoopCall call, void *data)
{
    return (Timer){.loop = loop, .call = call, .data = data};
}

/* These replace an earlier setting. */
void timer_at(Timer *timer, MonoTime due);
void timer_after(Timer *timer, Span delay);
void timer_soon(Timer *timer); /* on the loop's next turn */
void timer_stop(Timer *timer);
