/* The state folder: private to its user, and owned by one process at a time. */
#pragma once

#include "sys/files.h"

/* Opens the folder, after making it if need be. Refuses one that cannot be kept private. */
Descriptor state_open(const char *path, GError **error);

/*
 * Opens it as its owner, which lasts until every copy of the descriptor is closed. ERROR_BUSY if
 * there is one already. The lock is on the folder itself, so it needs no space and leaves no file.
 */
Descriptor state_claim(const char *path, GError **error);
