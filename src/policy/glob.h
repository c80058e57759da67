/* Patterns in which "*" stands for any run of bytes, slashes included. */
#pragma once

#include "base/text.h"

typedef struct Glob Glob;

/* Percent-escapes are decoded, so "%2A" is a plain star. In a query, "+" is a space. */
Glob *glob_new(Text pattern, bool in_query);
void glob_free(Glob *glob);

/* In linear time. `text` is decoded. */
bool glob_matches(const Glob *glob, Text text);

/* Whether `glob` matches all that `other` does. */
bool glob_covers(const Glob *glob, const Glob *other);

Text glob_prefix(const Glob *glob); /* up to the first star */
Text glob_suffix(const Glob *glob); /* after the last */
bool glob_is_literal(const Glob *glob);

/* Decodes as glob_new() does, into `out`, which has room for all of `text`. */
Text glob_decode(Text text, bool in_query, char *out);
