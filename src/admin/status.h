/* What the proxy is doing, as JSON: the one source of the table, the page and the metrics. */
#pragma once

#include "admin/control.h"

/* Each list is cut at its limit, and says how many were left out. */
enum {
    STATUS_MAX_APIS = 500,
    STATUS_MAX_HOSTS = 50, /* those with requests waiting or a hold come first */
    STATUS_MAX_RULES = 100,
    STATUS_MAX_POLLS = 50, /* the newest */
    STATUS_MAX_COPIES = 10,
};

void status_mark_start(void);
json_t *status_of_proxy(Proxy *proxy);

/* The part that needs no running proxy: gates and rules. */
json_t *status_of_ledger(Keeper *keeper, const Rulebook *rulebook);

/* An array for a list of JournalLine. */
json_t *status_of_journal(const GPtrArray *lines);

void status_answer(ControlCall *call, Proxy *proxy, json_t *arguments);
