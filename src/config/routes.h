/* Works out inheritance: the settings in force for each API under each of its rules. */
#pragma once

#include "config/draft.h"

/* The draft has passed its checks, and belongs to the rulebook's pool. */
void routes_build(const Draft *draft, Rulebook *rulebook);

/* The sections behind a route: the API's or else the top, and the rule's or else NULL. */
const Section *routes_base(const Draft *draft, const Api *api);
const Section *routes_rule(const Draft *draft, const Route *route);
