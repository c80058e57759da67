/* The answer that ended a poll: kept on disk, and made fit for each client that collects it. */
#pragma once

#include "proxy/poll.h"

/* Takes over the answer. */
void poll_set_result(Poll *poll, Answer *result);
void poll_save_result(const Poll *poll);

/* Where `methods` has POSTs cached, it is the job's result that stands for the POST's answer. */
void poll_cache_result(const Poll *poll, const Entry *result);

/* A finished poll's answer. Only the client that began it may have the origin's cookies. */
Answer *poll_result(Poll *poll, bool is_first_client);
