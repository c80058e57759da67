/* The mistakes that no single line shows. */
#pragma once

#include "config/draft.h"

void checks_run(const Draft *draft, Report *report);
