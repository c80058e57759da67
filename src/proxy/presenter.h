/* Turns answers into replies for one worker's clients, and reuses those that come out the same. */
#pragma once

#include "net/client.h"
#include "policy/rulebook.h"
#include "proxy/answer.h"
#include "sys/loop.h"

typedef struct Presenter Presenter;

/* Where links should lead, for a client that came by prefix or name. */
typedef struct {
    const char *base;
    const Api *api; /* or NULL */
} Links;

Presenter *presenter_new(Loop *loop);
void presenter_free(Presenter *presenter);

/* `links` may be NULL. */
void presenter_reply(Presenter *presenter, Client *client, const Request *request,
                     const Answer *answer, const Links *links);

/* A whole HTTP response that closes its connection, for an answer of weir's own. */
char *presenter_format(const Answer *answer);
