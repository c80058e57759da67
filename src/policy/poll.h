/*
 * The course of a poll: what each answer means, and what to ask next.
 *
 * Pure: no clock, disk or network.
 */
#pragma once

#include "http/request.h"
#include "policy/condition.h"
#include "policy/rulebook.h"

/* The values are stored. */
typedef enum {
    POLL_LOADING,  /* the origin has not answered yet */
    POLL_RETRYING, /* it has, and is to be asked again */
    POLL_DONE,
    POLL_FAILED,
    POLL_CANCELLED,
} PollState;

const char *poll_state_name(PollState state);

static inline bool poll_state_is_final(PollState state)
{
    return state >= POLL_DONE;
}

static inline bool poll_is_wanted(const Settings *settings)
{
    return settings->poll_while->len > 0 || settings->poll_until->len > 0;
}

/* Whether an answer only says "not yet". */
bool poll_is_interim(const Settings *settings, const Evidence *evidence);

/* One request of a poll, and what came of it. */
typedef struct {
    const Request *request;
    unsigned tries; /* so far, this one included */
    const Evidence *answer;
    bool is_refusal;
    WallTime now;
} PollTry;

typedef enum {
    STEP_AGAIN,
    STEP_DONE,
    STEP_UNEXPECTED, /* the answer ends the poll, but is not the one it waited for */
    STEP_FOREIGN,    /* the job is somewhere that the client's headers must not go */
    STEP_EXHAUSTED,  /* "not yet", and no try is left */
} PollStepKind;

typedef struct {
    PollStepKind kind;
    Span pause;   /* before the next try */
    Request *job; /* for the caller to free and ask from now on, or NULL to keep to the request */
} PollStep;

/* `route` is that of the client's request, wherever the poll has gone since. */
PollStep poll_step(const Rulebook *rulebook, const Route *route, const PollTry *try);

/*
 * The first request of a poll. A safe one asks for the whole answer, so that it can be judged and
 * can serve every client that joins.
 */
Request *poll_first_request(const Request *request);

/*
 * Whether a poll's requests hold a credential, other than those that the config adds. The name of
 * the job (which may be NULL) does not count as one, however random it looks.
 */
bool poll_has_secret(const Rulebook *rulebook, const Request *request, const Request *job);

/* What is left of a pause, by the clock that is least likely to cut it short. */
Span poll_pause_left(Span pause, Moment began, Moment now);

/*
 * Whether a field speaks of one request's body or of the copy that its client holds, and so has no
 * place in a later GET. For fields_remove_if().
 */
bool poll_field_is_particular(const Field *field, const void *unused);
