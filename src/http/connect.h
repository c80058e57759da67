/* The head of a CONNECT request, which weir reads itself because libmicrohttpd cannot hand it on.
 */
#pragma once

#include "http/fields.h"
#include "http/url.h"

enum { CONNECT_HEAD_LIMIT = 8192 };

/* The size of the head at the front of `bytes`, or 0 while its blank line has not come. */
size_t connect_head_size(Text bytes);

/* Adds to `fields`, which the caller clears whatever the result. */
bool connect_parse(Text head, Origin *target, Fields *fields, GError **error);
