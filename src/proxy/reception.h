/* An origin's answer as it comes in: masked, judged by the route's conditions, and described. */
#pragma once

#include "http/head.h"
#include "policy/storing.h"
#include "proxy/keeper.h"
#include "store/entry.h"

/* For an answer that cannot be streamed because it may have to be masked. */
enum { MASKED_BODY_LIMIT = 16 << 20 };

/* Starts all zero but for the first four. */
typedef struct {
    const Lookup *lookup;
    const Forward *forward;
    Entry *stored; /* the copy that it may confirm or replace, or NULL; borrowed */
    Moment sent;

    int status;     /* as the origin said it */
    Fields fields;  /* likewise, less hop-by-hop fields and the secrets that weir added */
    int64_t length; /* of the body, or -1 */
    Span delay;
    bool ends_at_close; /* nothing but the end of the connection marks the end of the body */
    bool confirms;      /* a 304 to weir's revalidation, which stands for the stored answer */
    GPtrArray *secrets;
    Spool *body;

    bool is_described;
    Copy copy;
    GBytes *opening; /* of the body, decoded, if anything needs to see it */
    bool is_interim; /* the route polls, and the job is not done */
} Reception;

void reception_take_head(Reception *reception, const Head *head);
void reception_clear(Reception *reception);

/* Whether the gate's own conditions, or anything at all, must see the opening of the body. */
bool reception_rebuke_needs_body(const Reception *reception);
bool reception_needs_body(const Reception *reception);

/* These two go by as much of the body as has come. */
Rebuke reception_rebuke(Reception *reception);
void reception_describe(Reception *reception);

/* Masks the secrets that weir added in a whole body, of which no one has had any. */
void reception_mask(Reception *reception);

/* False if the body ended with the connection, and nothing in it shows that it is all there. */
bool reception_is_surely_whole(Reception *reception);

/* What tells a recheck whether the whole body is new. */
Digest reception_digest(Reception *reception);

/* With all its fields for the client that asked, and without the personal ones for others. */
Entry *reception_entry(const Reception *reception, bool personal);
