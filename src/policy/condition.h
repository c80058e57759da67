/* Conditions on an answer: the language of refusal, halt, store-if, poll-while and poll-until. */
#pragma once

#include "http/fields.h"

enum { CONDITION_BODY_LIMIT = 1 << 20 };

typedef struct Condition Condition;

/* What a condition may look at. */
typedef struct {
    int status;
    const Fields *fields;
    Text body; /* decoded, and at most CONDITION_BODY_LIMIT bytes of it */
} Evidence;

/* Lists hold a Condition for each line of the setting, and mean "or". An empty one is false. */
bool conditions_hold(const GPtrArray *conditions, const Evidence *evidence);
bool conditions_need_body(const GPtrArray *conditions);
