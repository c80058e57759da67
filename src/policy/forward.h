/* The request that goes to the origin. */
#pragma once

#include "policy/copy.h"

typedef struct {
    const char *method; /* static, or borrowed from the request */
    char *target;       /* path and query, with the configured parameters set */
    Fields fields;      /* with Host and Via; without Content-Length, Expect or hop-by-hop fields */
    bool revalidates;   /* the validators are those of weir's copy, so a 304 confirms it */
    /*
     * It asks for the whole, unconditional answer (or revalidates one), so any request with the
     * same key can share it, each with its own view. Otherwise the answer is relayed as it is.
     */
    bool is_whole;
} Forward;

/*
 * As the client wrote it, but for what makes the answer serve the cache. With a `stored` copy (or
 * NULL), the client's conditionals, Range and HEAD give way to a revalidation. Without one, only
 * If-None-Match and If-Modified-Since are dropped, and only where a call is scarce or `fresh` is
 * set. Codings that weir cannot decode are not offered if it may store or judge the body.
 * `via` is this proxy's name.
 */
Forward forward_plan(const Request *request, const Route *route, const Copy *stored,
                     const char *via);
void forward_clear(Forward *forward);
