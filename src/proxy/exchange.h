/*
 * One client's request, from its head to its reply.
 *
 * A fresh copy is served on the worker's thread. Anything else goes to the proxy's thread and back.
 */
#pragma once

#include "proxy/worker.h"

/* A worker's ClientEvents. */
void *exchange_begin(void *worker, Client *client, const Inbound *inbound);
void exchange_take_body(void *exchange, Text piece);
void exchange_proceed(void *exchange);
void exchange_end(void *exchange);

/* For the proxy's thread: answers the clients that are held for a poll, since weir is stopping. */
void exchanges_release_polling(Proxy *proxy);
