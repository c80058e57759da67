/* What clients and operators are told about a poll, and the links that name one. */
#pragma once

#include "proxy/poll.h"

#include <jansson.h>

/* Holds nothing that gives access to the poll. */
json_t *poll_page_summary(const Poll *poll);

/* The summary with its links, for whoever knows the ID. A 202 also has a Location. */
Answer *poll_page(const Poll *poll, int status, const char *base);

/* Tells a client whose poll has failed where the origin's job may still be found. */
void poll_page_link_job(const Poll *poll, const char *base, Answer *answer);

/* Reads the ID at the front of `text`, and moves past it. */
bool poll_page_take_id(Text *text, Digest *id);
