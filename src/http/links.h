/* The URLs in a response's Location, Content-Location and Link (RFC 8288). */
#pragma once

#include "http/fields.h"
#include "http/url.h"

bool links_present(const Fields *fields);

/*
 * Resolves each http(s) reference against `base`, and puts in its place what `rewrite` makes of it:
 * a string to be freed, or NULL to leave the reference alone. The URL keeps its fragment.
 */
void links_rewrite(Fields *fields, const Url *base,
                   char *(*rewrite)(const char *absolute_url, void *data), void *data);
