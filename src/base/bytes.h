/* GLib's counted bytes, seen as text. */
#pragma once

#include "base/text.h"

/* The data is never NULL. */
static inline Text text_in(GBytes *bytes)
{
    size_t size = 0;
    const char *data = g_bytes_get_data(bytes, &size);

    return (Text){data ? data : "", size};
}
