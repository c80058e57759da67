/* Why a connection is turned away before it has a request that could be answered as usual. */
#pragma once

typedef enum {
    REJECT_MALFORMED,
    REJECT_TARGET,   /* too long, or too many query arguments */
    REJECT_HEAD,     /* too large, or too many fields */
    REJECT_CROWDED,  /* too many connections */
    REJECT_RESPONSE, /* the answer's head does not fit beside the request's */
} Rejection;

/* Returns the whole HTTP response to send before closing. */
typedef char *(*RejectionWriter)(Rejection rejection, const char *detail);
