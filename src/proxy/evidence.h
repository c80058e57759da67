/* A whole answer, as poll-while and poll-until see it. */
#pragma once

#include "policy/condition.h"
#include "policy/settings.h"
#include "store/entry.h"

/* `body` gets what the evidence borrows, if anything, for the caller to free. */
Evidence evidence_for_polling(const Entry *entry, const Settings *settings, GBytes **body);
