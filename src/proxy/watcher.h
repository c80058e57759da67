/* Keeps the config's `watch` URLs fresh, so that readers get hits. Runs on the loop's thread. */
#pragma once

#include "proxy/dispatch.h"

typedef struct Watcher Watcher;

Watcher *watcher_new(Dispatch *dispatch);

/* Follows the dispatcher's current config. A URL that stays keeps its place and its reader. */
void watcher_reload(Watcher *watcher);
void watcher_free(Watcher *watcher);

/* For each client's request that was not a fresh hit: refreshes will use its headers. */
void watcher_note_reader(Watcher *watcher, const Request *request);
