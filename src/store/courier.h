/* Brings calls from other threads to the loop's, for an owner that may be gone when they arrive. */
#pragma once

#include "sys/loop.h"

typedef struct Courier Courier;

Courier *courier_new(Loop *loop);

/* On the loop's thread, once no other will post. Calls still on their way are not made. */
void courier_dismiss(Courier *courier);

/* `release` (or NULL) follows the call, or takes its place. */
void courier_post(Courier *courier, LoopCall call, void *data, GDestroyNotify release);
