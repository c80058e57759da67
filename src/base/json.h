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

/* An array of such strings. */
static inline json_t *json_texts(const GPtrArray *texts)
{
    json_t *array = json_array();

    for (unsigned i = 0; i < texts->len; i++)
        json_array_append_new(array, json_text(texts->pdata[i]));
    return array;
}

/* A member's string, or NULL. */
static inline const char *json_get_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* A member's integer, or 0. */
static inline long long json_get_integer(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* For json_dumps(): enough digits for a time to the millisecond, too few for rounding errors. */
#define JSON_DIGITS JSON_REAL_PRECISION(15)
