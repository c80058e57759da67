/* Conditions on an answer: the language of refusal, halt, store-if, poll-while and poll-until. */
#pragma once

#include "http/fields.h"

enum { CONDITION_BODY_LIMIT = 1 << 20, CONDITION_MAX_TESTS = 32 };

typedef struct Condition Condition;

/* On failure `fault` is the offset of the mistake in `text`. */
Condition *condition_parse(const char *text, size_t *fault, GError **error);
void condition_free(Condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

/* The same text for all spellings of a condition. */
const char *condition_text(const Condition *condition);

bool condition_tests_status(const Condition *condition);

/* What a condition may look at. */
typedef struct {
    int status;
    const Fields *fields;
    Text body; /* decoded, and at most CONDITION_BODY_LIMIT bytes of it */
} Evidence;

/* Lists hold a Condition for each line of the setting, and mean "or". An empty one is false. */
bool conditions_hold(const GPtrArray *conditions, const Evidence *evidence);
bool conditions_need_body(const GPtrArray *conditions);
