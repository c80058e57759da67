/* What polls and watches read from an answer. */
#pragma once

#include "policy/condition.h"
#include "policy/settings.h"
#include "proxy/answer.h"

/* For a whole answer. `body` gets what the evidence borrows, if anything, for the caller to free.
 */
Evidence evidence_for_polling(const Entry *entry, const Settings *settings, GBytes **body);

/* Whether the gate let the request go, but the origin was never reached. */
bool evidence_of_no_contact(const Answer *answer);
