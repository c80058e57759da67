/* What is kept of a poll, and its encoding. Whatever may hold a secret is sealed under its ID. */
#pragma once

#include "policy/poll.h"

typedef struct {
    uint64_t number;
    Digest finder; /* of the client's request */
    Digest nonce;  /* with that request, gives the ID */
    Digest handle; /* of the ID */
    Digest id;
    bool shows_id; /* otherwise `id` is neither written nor read */

    PollState state;
    unsigned tries, limit;
    bool asking;    /* a request has left, and has had no answer */
    bool announced; /* a client has been told the ID */
    bool collected; /* a client has had the result */
    Moment changed;
    Span pause; /* from then until the next try */
    int64_t result_size;

    char *method, *url;    /* the client's; the URL is redacted */
    char *problem, *error; /* the name of weir's own error, and what went wrong; or NULL */
    GBytes *sealed;        /* from poll_seal_requests() */
} PollRecord;

void poll_record_clear(PollRecord *record);

/* `salt` is what the finder was made with. */
GBytes *poll_record_encode(const PollRecord *record, Digest salt);
PollRecord poll_record_decode(GBytes *bytes, Digest *salt);

DigestKey poll_record_key(Digest digest);

/* The client's request, and the job that it led to (or NULL). */
GBytes *poll_seal_requests(Digest id, const Request *request, const Request *job);
bool poll_unseal_requests(Digest id, GBytes *sealed, Request **request, Request **job);

GBytes *poll_seal_parcel(Digest id, GBytes *head, GBytes *body);
bool poll_unseal_parcel(Digest id, GBytes *sealed, GBytes **head, GBytes **body);
