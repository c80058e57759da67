/* Keeps an inherited no_proxy list from leading round weir. Pure. */
#pragma once

#include <glib.h>

/*
 * The entries of `list` that no client would apply to any of `hosts`, joined by commas. The rest
 * are added to `dropped`, as is "*". Clients disagree on the syntax, so each entry gets its widest
 * reading: a bare suffix, with no regard to a port. A host may start with "*".
 */
char *bypass_filter(const char *list, const GPtrArray *hosts, GPtrArray *dropped);
