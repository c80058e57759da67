/* A copy as bytes, the same on every machine. Whoever stores them adds a checksum and a version. */
#pragma once

#include "policy/copy.h"

GBytes *codec_encode(const Copy *copy);

/* False for any bytes that codec_encode() could not have made. The copy owns its fields. */
bool codec_decode(Text bytes, Copy *copy);

/* The same, but the fields' text stays in `bytes`; g_free() their `items` afterwards. */
bool codec_view(Text bytes, Copy *copy);
