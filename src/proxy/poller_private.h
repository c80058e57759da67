/* What proxy/poller.c shares with proxy/poll_control.c. */
#pragma once

#include "proxy/poll.h"
#include "proxy/poller.h"

#include <stdatomic.h>

struct Poller {
    PollHost host;         /* first, so that a poll leads back here */
    GHashTable *by_finder; /* the polls that a request may join or collect */
    GHashTable *by_handle;
    GQueue all, collected; /* oldest first */
    uint64_t last_number;
    int64_t result_bytes;
    atomic_uint awaiting_hits;
};

Poll *poller_find(const Poller *poller, Digest id);
Answer *poller_result_for(Poll *poll, const char *base, bool is_first_client);
void poller_mark_collected(Poll *poll);

/* No request will collect it any more. */
void poller_give_up_result(Poll *poll);
