/* jansson, with GLib's cleanup. */
#pragma once

#include <glib.h>
#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A JSON string of any bytes, which json_string() would refuse unless UTF-8; null for NULL. */
static inline json_t *json_text(const char *text)
{
    if (!text)
        return json_null();

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}
