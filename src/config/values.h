/* The readers of the table's settings, by the type of field that each fills. */
#pragma once

#include "config/table.h"

#define DEFAULT_STORE_IF "status 200, 203"

enum { VALUE_MAX_COUNT = 100000, QUOTA_MAX_COUNT = 1000000000, NAME_MAX_SIZE = 64 };

/* values.c: plain values. */
ValueReader read_flag, read_clock;                         /* bool */
ValueReader read_count;                                    /* unsigned */
ValueReader read_size;                                     /* int64_t */
ValueReader read_span, read_positive_span, read_open_span; /* Span; an open one may be "forever" */
ValueReader read_name, read_path;                          /* char * */
ValueReader read_condition, read_store_if;                 /* a list of Condition */

/* timing.c: when to ask. */
ValueReader read_interval, read_fresh, read_recheck; /* Interval, Fresh, Recheck */
ValueReader read_quota;                              /* a list of Quota */
ValueReader read_zone, read_holidays;                /* as in a Schedule */

/* network.c: addresses, and what requests carry. */
ValueReader read_token, read_proxy, read_database; /* char * */
ValueReader read_listen, read_url, read_tunnel;    /* lists of Listen, Url, HostPattern */
ValueReader read_header, read_query;               /* lists of Addition */
ValueReader read_methods, read_secret, read_watch; /* lists of strings */
ValueReader read_match, read_ignore;               /* Match *, Ignored */

/* Whether text may name a section or a preset. */
bool value_is_name(const char *text);

/* The words of a list, parted by commas or blanks. The reading's pool owns them. */
GPtrArray *value_words(Reading *reading);

/* Adds to a LIST setting's field; the pool will `destroy` the item unless that is NULL. */
void value_append(Reading *reading, void *field, void *item, GDestroyNotify destroy);
