/* A body that one client reads at its own pace, as it arrives or as it is decoded. */
#pragma once

#include "net/client.h"
#include "policy/view.h"
#include "store/spool.h"
#include "sys/loop.h"

/* `loop` is that of the client's thread. */
Reply *stream_reply(Loop *loop, Client *client, Spool *body, const View *view);
