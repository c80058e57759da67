/*
 * The commands that change things: hold, release, purge and cancel.
 *
 * The first three also work in a command's own process, when no proxy runs. So they are written
 * against the keeper and the cache, and their control handlers only pass the proxy's.
 */
#pragma once

#include "admin/control.h"

/* Called once, perhaps at once, with a result to take over or else the error. */
typedef void (*ActionDone)(json_t *result, const GError *error, void *data);

/* {"gate", "microseconds"}, and {"gate"} or {} for all. The result is the gate's name. */
void action_hold(Keeper *keeper, const json_t *arguments, ActionDone done, void *data);
void action_release(Keeper *keeper, const json_t *arguments, ActionDone done, void *data);

/* {"what"}: a URL, a glob or an API's name; or {} for all. The result is the number of copies. */
void action_purge(Cache *cache, Rulebook *rulebook, const json_t *arguments, ActionDone done,
                  void *data);

void actions_answer_hold(ControlCall *call, Proxy *proxy, json_t *arguments);
void actions_answer_release(ControlCall *call, Proxy *proxy, json_t *arguments);
void actions_answer_purge(ControlCall *call, Proxy *proxy, json_t *arguments);

/* {"which"}, as poller_cancel() takes it. The result is the number of polls. */
void actions_answer_cancel(ControlCall *call, Proxy *proxy, json_t *arguments);
