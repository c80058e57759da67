/* Time zones, from the system's zone database. */
#pragma once

#include <glib.h>

/* "UTC" or a name in the database, in any letter case. The error suggests a near name. */
GTimeZone *zones_find(const char *name, GError **error);

/* The machine's zone, or the one that TZ names. */
GTimeZone *zones_local(void);
